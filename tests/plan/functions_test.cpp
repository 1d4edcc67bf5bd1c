#include <latch>
#include <map>
#include <memory>
#include <sstream>

#include "support/malloc_counter.hpp"
#include "support/support.hpp"

using namespace tenon;
using namespace support;

namespace {

using Rows = Tensor<float, batch, 2>;
using Scaler = Function<Inputs<Rows>, Outputs<Rows>>;

struct Doubling : FreshGraph {
  Rows x = input<float, batch, 2>("x");
  Variable<float, 2, 2> w = variable("w", Array<float, 2, 2>{{2, 0}, {0, 2}});
  Scaler scale = compile(inputs(x), outputs(matmul(x, w)));
  Array<float, 1, 2> sample{{3, 4}};
};

/// Large enough at batch 16 for its steps to be split among threads.
struct Classifier : FreshGraph {
  Tensor<float, batch, 12, 12, 3> image = input<float, batch, 12, 12, 3>("image");
  Tensor<int, batch> label = target<int, batch>("label");
  Tensor<float, batch, 10> logits =
      image | conv2d<24, 3>("conv") | relu() | max_pool<2>() | flatten() | dense<70>("fc0") | tanh() | dense<10>("fc1");
  Tensor<float> loss = softmax_cross_entropy(logits, label);
  Array<float, batch, 12, 12, 3> images = random_array<float, batch, 12, 12, 3>(1, 16);
  Array<int, batch> labels = full<batch>(3, 16);

  auto first_images(Index count) const { return View<const float, batch, 12, 12, 3>(images.data(), count); }
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(functions, FreshGraph)

BOOST_FIXTURE_TEST_CASE(inference_allocates_nothing_after_reserve, Classifier) {
  auto predict = compile(inputs(image), outputs(logits), {.threads = 2});
  Array<float, batch, 10> result(16);
  predict.reserve(batch, 16);
  // A sanitizer allocates on a new thread as it starts, so the worker must have started.
  std::latch both(2);
  detail::Threads(2, 1'000'000).each_part([&](int) { both.arrive_and_wait(); });
  BOOST_TEST(allocations_in([&] { std::ignore = Array<float, batch>(1); }) > 0);
  for (const Index count : {16, 1, 0, 7, 16}) {
    set_value(get_variable<float, 10>("fc1/b"), full<10>(static_cast<float>(count)));
    BOOST_TEST(
        allocations_in([&] { predict.run(first_images(count), View<float, batch, 10>(result.data(), count)); }) == 0);
  }
  BOOST_TEST(close(result, eval(logits, feed(image, images))));
}

BOOST_FIXTURE_TEST_CASE(a_training_step_allocates_nothing_after_its_first_call, Classifier) {
  auto step = compile(inputs(image, label), outputs(loss), minimize(loss, Adam{}), {.threads = 2});
  const float first = step(images, labels).item();
  Array<float> result;
  for (const Index count : {16, 5, 1, 16}) {
    BOOST_TEST(allocations_in([&] { step.run(first_images(count), View<int, batch>(labels.data(), count), result); }) ==
               0);
  }
  BOOST_TEST(result.item() < first);
}

BOOST_AUTO_TEST_CASE(the_same_seed_and_thread_count_give_the_same_bits) {
  const auto train = [](int threads) {
    const Classifier model;
    auto step =
        compile(inputs(model.image, model.label), outputs(), minimize(model.loss, SGD{0.01}), {.threads = threads});
    for (int i = 0; i < 3; ++i) step(model.images, model.labels);
    return values_of(get_variable<float, 3, 3, 3, 24>("conv/W"));
  };
  BOOST_TEST(train(3) == train(3));
  BOOST_TEST(close(train(3), train(1)));
}

BOOST_FIXTURE_TEST_CASE(only_large_steps_are_split_among_threads, Classifier) {
  auto predict = compile(inputs(image), outputs(logits), {.threads = 4});
  const auto most_parts = [&](Index count) {
    predict(first_images(count));
    int most = 0;
    for (const auto& task : predict.plan().stage().tasks()) most = std::max(most, task.call.threads.parts());
    return most;
  };
  BOOST_TEST(most_parts(16) == 4);
  const auto state = input<float, batch, 16>("state");
  auto policy = compile(inputs(state), outputs(state | dense<64>("a") | tanh() | dense<64>("b")), {.threads = 4});
  policy(Array<float, 64, 16>{});
  for (const auto& task : policy.plan().stage().tasks()) BOOST_TEST(task.call.threads.parts() == 1);
}

BOOST_FIXTURE_TEST_CASE(activations_fuse_and_what_depends_on_weights_alone_is_folded, Doubling) {
  const auto unused = exp(x);
  auto run = compile(inputs(x), outputs(tanh(relu(matmul(x, transpose(w * 2))) * 0.125 + x)));
  BOOST_TEST(run.step_count() == 1);
  BOOST_TEST(close(run(sample), {std::tanh(4.5), std::tanh(6)}));
  set_value(w, Array<float, 2, 2>{});
  BOOST_TEST(close(run(sample), {std::tanh(3), std::tanh(4)}));
}

BOOST_FIXTURE_TEST_CASE(a_profile_lists_each_step_and_leaves_the_weights_alone, Doubling) {
  const auto step = compile(inputs(x), outputs(x | dense<5>("fc") | relu()), assign(w, w * 2));
  const Profile found = profile(step, sample);
  const StepProfile& first = found.steps.at(0);
  BOOST_TEST((std::ssize(found.steps) == step.step_count() && get_value(w)(0, 0) == 2));
  BOOST_TEST((first.name == "fc" && first.ops == "dense+relu" && first.multiply_adds == 10 && first.bytes == 20));
  std::ostringstream text;
  text << found;
  BOOST_TEST(text.str().find("fc: dense+relu [1, 5]") != std::string::npos);
}

BOOST_FIXTURE_TEST_CASE(a_size_too_large_for_memory_leaves_the_function_usable, Doubling) {
  BOOST_CHECK_THROW(scale(View<const float, batch, 2>(sample.data(), Index{1} << 44)), std::bad_alloc);
  BOOST_TEST(close(scale(sample), {6, 8}, 0));
}

BOOST_AUTO_TEST_CASE(a_reservation_covers_derived_dims_smaller_strided_sizes_and_refused_calls) {
  constexpr auto frames = dim<"frames">;
  const auto x = input<float, batch, frames, 2>("x");
  const auto weights = input<float, batch * frames>("weights");
  const auto y = x | dense<3>("fc") | conv1d<2, 2, stride<2>, same>("halve") | conv1d<1, 5, valid>("conv");
  auto run = compile(inputs(x, weights), outputs(sum(y) + sum(weights)));
  run.reserve(batch, 4);
  run.reserve(frames, 64);
  const std::vector<float> memory(4000);
  Array<float> result;
  const auto call = [&](Index rows, Index length) {
    run.run(View<const float, batch, frames, 2>(memory.data(), rows, length),
            View<const float, batch>(memory.data(), rows * length), result);
  };
  BOOST_TEST(allocations_in([&] { call(4, 63); }) == 0);
  BOOST_TEST(throws([&] { call(1000, 2); }, {"the window is larger than the input"}));
  BOOST_TEST(allocations_in([&] { call(4, 64); }) == 0);
}

BOOST_AUTO_TEST_CASE(a_deep_model_reuses_its_buffers) {
  const auto x = input<float, batch, 8>("x");
  Tensor h = x;
  for (int i = 0; i < 50; ++i) h = softmax(h);
  auto run = compile(inputs(x), outputs(h));
  run.reserve(batch, 1000);
  BOOST_TEST(run.arena_bytes() == 2 * 1000 * 8 * 4);
}

BOOST_AUTO_TEST_CASE(on_several_threads_buffers_keep_to_their_own_size_unless_that_takes_much_more_memory) {
  const auto x = input<float, batch, 8>("x");
  const auto values = random_array<float, batch, 8>(1, 20'000);
  const auto widen = [&](const auto& h) { return softmax(concat<1>(h, x)); };
  const auto growth = [&](const auto& y) {
    auto alone = compile(inputs(x), outputs(y), {.threads = 1});
    auto shared = compile(inputs(x), outputs(y), {.threads = 2});
    BOOST_TEST(close(shared(values), alone(values)));
    return static_cast<double>(shared.arena_bytes()) / static_cast<double>(alone.arena_bytes());
  };
  const auto few_sizes = softmax(widen(x) | dense<8>("narrow"));
  BOOST_TEST((growth(few_sizes) > 1 && growth(few_sizes) <= 2));
  BOOST_TEST(growth(widen(widen(widen(widen(widen(widen(few_sizes))))))) == 1);
}

BOOST_FIXTURE_TEST_CASE(named_dims_are_checked_before_any_kernel_runs, Doubling) {
  const auto other = input<float, batch, 2>("other");
  auto step = compile(inputs(x, other), outputs(x + other), assign(w, w * 2));
  Array<float, batch, 2> three(3);
  Array<float, batch, 2> four(4);
  BOOST_TEST(throws([&] { step(three, four); }, {"batch", "3 in x/X [3, 2]", "4 in other/X [4, 2]"}));
  BOOST_TEST(throws([&] { step.run(three, three, four); }, {"output 0", "[3, 2]", "[4, 2]"}));
  BOOST_TEST(throws([&] { scale(Array<float, batch, dim<"n">>(1, 5)); }, {"[1, 5]", "[batch, 2]"}));
  BOOST_TEST(get_value(w)(0, 0) == 2);
  BOOST_TEST(step(four, four).extent(0) == 4);
}

BOOST_FIXTURE_TEST_CASE(compile_refuses_what_it_could_not_run, Doubling) {
  BOOST_TEST(throws([&] { compile(inputs(), outputs(x * 2)); }, {"needs placeholder x/X"}));
  BOOST_TEST(throws([&] { compile(inputs(x, x), outputs(x)); }, {"x/X is listed twice"}));
  BOOST_TEST(throws([&] { compile(inputs(w), outputs(w)); }, {"w is not a placeholder"}));
  BOOST_TEST(throws([&] { scale.reserve(dim<"frames">, 4); }, {"no input has the dim frames"}));
  BOOST_TEST(throws([&] { Scaler{}(sample); }, {"empty"}));
}

BOOST_AUTO_TEST_CASE(a_copy_outlives_its_original_and_their_graph) {
  auto original = std::make_unique<Doubling>();
  Scaler copy;
  copy = original->scale;
  original.reset();
  BOOST_TEST(close(copy(Array<float, 1, 2>{{3, 4}}), {6, 8}, 0));
}

BOOST_FIXTURE_TEST_CASE(a_copy_shares_the_weights_and_a_snapshot_does_not, Doubling) {
  scale.reserve(batch, 1);
  Scaler copy = scale;
  Scaler snapshot = scale.snapshot();
  set_value(w, full<2, 2>(1.0F));
  Array<float, 1, 2> result;
  BOOST_TEST(allocations_in([&] { snapshot.run(sample, result); }) == 0);
  BOOST_TEST(close(result, {6, 8}, 0));
  BOOST_TEST(close(copy(sample), {7, 7}, 0));
}

BOOST_FIXTURE_TEST_CASE(outputs_may_overlap_inputs_at_any_alignment, Doubling) {
  auto run = compile(inputs(x), outputs(x * 2, x));
  std::vector<float> memory{0, 1, 2, 3, 4};
  const View<float, batch, 2> unaligned(memory.data() + 1, 2);
  Array<float, 2, 2> original;
  run.run(unaligned, unaligned, original);
  BOOST_TEST(close(unaligned, {2, 4, 6, 8}, 0));
  BOOST_TEST(close(original, {1, 2, 3, 4}, 0));
}

BOOST_AUTO_TEST_CASE(denormals_are_flushed_on_every_thread_and_the_callers_mode_returns) {
  const auto x = input<float, batch>("x");
  auto run = compile(inputs(x), outputs(x * 0.25), {.threads = 2});
  const volatile float least = std::numeric_limits<float>::min();
  const auto result = run(full<batch>(least + 0, 100'000));
  BOOST_TEST(max(result).item() == 0);
  BOOST_TEST(least * 0.25F > 0);
}

BOOST_AUTO_TEST_CASE(functions_and_gradients_take_and_return_structures) {
  const auto a = input<float, batch>("a");
  const auto b = input<float, batch>("b");
  const auto slopes = gradient(a * b, dict(field<"b">(b), field<"a">(a)));
  auto run = compile(inputs(dict(field<"a">(a), field<"b">(b))), outputs(slopes, std::vector{a + b, a - b}));
  const Array<float, 1> two{2};
  const Array<float, 1> five{5};
  const auto [found, list] = run(dict(field<"b">(five), field<"a">(two)));
  BOOST_TEST((get<"a">(found)(0) == 5 && get<"b">(found)(0) == 2 && list.size() == 2 && list[1](0) == -3));

  using Named = std::map<std::string, Array<float, 1>>;
  BOOST_TEST(std::get<1>(run(Named{{"a", two}, {"b", five}}))[0](0) == 7);
  BOOST_TEST(throws([&] { run(Named{{"a", two}}); }, {"keys differ", "\"b\""}));
}

BOOST_AUTO_TEST_SUITE_END()
