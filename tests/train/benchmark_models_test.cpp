#include "../../bench/models.hpp"
#include "support/malloc_counter.hpp"
#include "support/support.hpp"

using namespace tenon;
using namespace support;

namespace {

/// Fits four examples, and checks that every trainable variable took part and that steps allocate nothing.
template <auto... D>
void check_trains(const char* name, Index parameters, const auto& model) {
  const FreshGraph fresh;
  const auto x = input<float, batch, D...>("x");
  const auto label = target<int, batch>("label");
  const auto loss = softmax_cross_entropy(model(x), label);
  auto step = compile(inputs(x, label), outputs(loss), minimize(loss, Adam{.learning_rate = 1e-3}));
  const auto data = random_array<float, batch, D...>(1, 4);
  const Array<int, 4> labels{3, 0, 2, 1};
  const float first = step(data, labels).item();
  Array<float> last(first);
  const long allocations = allocations_in([&] {
    for (int i = 0; i < 100 && !(last.item() < first / 4); ++i) step.run(data, labels, last);
  });
  BOOST_TEST_CONTEXT(name) {
    BOOST_TEST(last.item() < first / 4);
    BOOST_TEST(allocations == 0);
    BOOST_TEST(count_parameters() == parameters);
    for (const AnyVariable& variable : get_all_trainable_variables()) {
      BOOST_CHECK_NO_THROW(get_variable(Op(variable).name() + "/Adam/m"));
    }
  }
}

}  // namespace

BOOST_AUTO_TEST_SUITE(benchmark_models)

// The counts of parameters are those of the same models in PyTorch.
BOOST_AUTO_TEST_CASE(every_model_of_the_speed_suite_trains) {
  check_trains<16>("policy", 5508, [](auto x) { return models::policy(x); });
  check_trains<784>("mlp", 235'146, [](auto x) { return models::mlp(x); });
  check_trains<28, 28, 1>("cnn", 421'642, [](auto x) { return models::cnn(x); });
  check_trains<9, 32>("lstm", 84'234, [](auto x) { return models::lstm_classifier(x); });
  check_trains<9, 128>("encoder", 397'834, [](auto x) { return models::encoder<128, 4>(x, 2); });
  check_trains<32, 32, 3>("resnet18", 11'689'512, [](auto x) { return models::resnet18(x); });
  check_trains<32, 32, 3>("resnet20", 272'474, [](auto x) { return models::resnet20(x); });
}

BOOST_AUTO_TEST_SUITE_END()
