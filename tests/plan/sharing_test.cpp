// What copies of a function share, and what happens when threads overlap.
#include <functional>
#include <thread>

#include "support/support.hpp"

using namespace tenon;
using namespace support;

namespace {

std::function<void()> on_run;

/// The identity. It runs `on_run` on another thread, which so overlaps the call at a known point.
struct Interruption {
  static constexpr detail::Traits traits{.name = "interruption"};

  template <class T>
  void run(const detail::Call& call) const {
    *call.out<T>() = *call.in<T>(0);
    if (on_run) std::thread(std::exchange(on_run, nullptr)).join();
  }
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(sharing, FreshGraph)

BOOST_AUTO_TEST_CASE(a_second_thread_in_one_function_gets_an_error) {
  const auto x = placeholder<float>();
  auto twice = compile(inputs(x), outputs(detail::apply<Interruption{}>(x) * 2));
  bool was_refused = false;
  on_run = [&] { was_refused = bool(throws([&] { twice(5); }, {"another thread", "its own copy"})); };
  BOOST_TEST(twice(1).item() == 2);
  BOOST_TEST(was_refused);
  BOOST_TEST(twice(3).item() == 6);

  const auto y = detail::apply<Interruption{}>(x);
  on_run = [&] { was_refused = bool(throws([&] { eval(y, feed(x, 5)); }, {"eval: another thread"})); };
  was_refused = false;
  BOOST_TEST(eval(y, feed(x, 1)).item() == 1);
  BOOST_TEST(was_refused);
}

BOOST_AUTO_TEST_CASE(using_weights_while_a_learner_writes_them_is_an_error) {
  const auto x = placeholder<float>();
  const auto w = variable<float>("w", {.initializer = ones()});
  const auto y = detail::apply<Interruption{}>(x) * w;
  auto learn = compile(inputs(x), outputs(), minimize(y, SGD{.learning_rate = 1}));
  auto other_learner = learn;
  auto predict = compile(inputs(x), outputs(y));
  auto actor = predict.snapshot();

  int refusal_count = 0;
  float private_result = 0;
  on_run = [&] {
    const std::function<void()> uses[]{[&] { predict(1); }, [&] { other_learner(1); }, [&] { predict.snapshot(); },
                                       [&] { get_value(w); }, [&] { set_value(w, 7); }};
    for (const auto& use : uses) refusal_count += throws(use, {"another thread writes"}) ? 1 : 0;
    private_result = actor(3).item();
  };
  learn(2);
  BOOST_TEST(refusal_count == 5);
  BOOST_TEST(private_result == 3);
  BOOST_TEST(predict(1).item() == -1);

  on_run = [&] { learn(2); };
  BOOST_TEST(throws([&] { predict(1); }, {"another thread writes"}));
  BOOST_TEST(predict(1).item() == -3);
}

BOOST_AUTO_TEST_CASE(copies_share_their_packed_weights_and_follow_a_change) {
  const auto x = placeholder<float, 1, 64>();
  const auto w = variable<float, 64, 64>("w", {.initializer = ones()});
  auto first = compile(inputs(x), outputs(sum(matmul(x, w))));
  auto second = first;
  const auto row = full<1, 64>(1.0F);
  BOOST_TEST(first(row).item() == 4096);
  set_value(w, full<64, 64>(2.0F));
  float other_result = 0;
  std::thread other([&] { other_result = second(row).item(); });
  BOOST_TEST(first(row).item() == 8192);
  other.join();
  BOOST_TEST(other_result == 8192);
  const auto get_packed = [](const auto& function) { return function.plan().stage().tasks()[0].call.packed; };
  BOOST_TEST((get_packed(first) != nullptr && get_packed(first) == get_packed(second)));
}

BOOST_AUTO_TEST_CASE(a_tied_projection_holds_one_packed_copy_of_its_table) {
  const auto table = variable<float, 1024, 32>("table");
  const auto x = placeholder<float, batch, 32>();
  const auto transposed = transpose(table);
  auto project = compile(inputs(x), outputs(matmul(x, transposed)));
  auto project_and_read = compile(inputs(x), outputs(matmul(x, transposed), flatten(transposed)));
  for (const Index rows : {1, 3}) {
    set_value(table, random_array<float, 1024, 32>(rows));
    const auto data = random_array<float, batch, 32>(9, rows);
    BOOST_TEST(close(project(data), matmul(data, transpose(get_value(table)))));
    BOOST_TEST(close(std::get<1>(project_and_read(data)), transpose(get_value(table))));
  }
  BOOST_TEST(project.arena_bytes() < 1024 * 32 * 4 * 3 / 2);
}

BOOST_AUTO_TEST_CASE(profile_takes_a_list_of_inputs) {
  const std::vector x{placeholder<float, 2>(), placeholder<float, 2>()};
  const auto add = compile(inputs(x), outputs(x[0] + x[1]));
  BOOST_TEST(profile(add, std::vector{full<2>(1.0F), full<2>(2.0F)}).steps.at(0).ops == "add");
}

BOOST_AUTO_TEST_SUITE_END()
