// Models of other kinds and sizes than the speed suite's. Each has ten classes.
#include <string>

#include "baselines.hpp"
#include "harness.hpp"

namespace {

using benchmark::State;
using namespace harness;

// clang-format off
auto odd_mlp(auto x) {
  return x | dense<300>("fc0") | elu() | dense<77>("fc1") | softplus() | dense<10>("fc2");
}

template <int Width, int Filters, int Stride>
auto inverted_residual(const std::string& name) {
  return layer(name, [](auto x) {
    auto y = x | conv2d<Width, 1, no_bias>("expand") | batch_norm("bn0") | silu()
               | conv2d<Width, 3, stride<Stride>, groups<Width>, no_bias>("filter") | batch_norm("bn1") | silu()
               | conv2d<Filters, 1, no_bias>("project") | batch_norm("bn2");
    if constexpr (Stride == 1) {
      return x + y;
    } else {
      return y;
    }
  });
}

auto mobile(auto image) {
  return image | conv2d<24, 3, stride<2>>("stem") | silu() | inverted_residual<96, 24, 1>("a")
               | inverted_residual<144, 40, 2>("b") | inverted_residual<240, 40, 1>("c")
               | global_avg_pool() | dense<10>("fc");
}

auto unet(auto image) {
  Tensor fine = image | conv2d<12, 5>("a") | leaky_relu() | conv2d<20, 3>("b") | group_norm<4>("norm") | relu();
  Tensor coarse = fine | avg_pool<2>() | conv2d<40, 3, groups<4>>("c") | relu()
                       | conv2d<56, 3, stride<2>>("d") | relu()
                       | conv2d_transpose<28, 2, stride<2>>("up") | relu() | upsample<2>();
  return concat<3>(fine, coarse) | conv2d<10, 3>("e") | global_avg_pool();
}

auto tcn(auto signal) {
  Tensor x = signal | conv1d<72, 5, causal>("a") | relu();
  x = x + (x | conv1d<72, 3, dilation<2>, causal>("b") | tanh());
  x = x + (x | conv1d<72, 3, dilation<4>, causal>("c") | tanh());
  return mean<1>(x) | dense<10>("fc");
}

auto bigru(auto x) {
  return x | gru<100, bidirectional>("a") | gru<60>("b") | last_step() | dense<10>("fc");
}

auto decoder(auto tokens) {
  Tensor x = tokens;
  for (int i = 0; i < 3; ++i) {
    const Scope scope(std::to_string(i));
    x = x + (x | layer_norm("norm1") | self_attention<4, causal>("attend"));
    x = x + (x | layer_norm("norm2") | dense<250>("up") | relu() | dense<96>("down"));
  }
  return x | last_step() | dense<10>("fc");
}
// clang-format on

template <class T, auto... D>
void add_model(const std::string& name, auto model, int inference_batch, int training_batch) {
  add(name, [=](State& state) { infer<T, D...>(state, model); })->Arg(inference_batch);
  add("train_" + name, [=](State& state) { train_classifier<T, D...>(state, model); })->Arg(training_batch);
}

}  // namespace

int main(int argc, char** argv) try {
  add("fma_peak", baselines::fma_peak);
  add_model<float, 123>("odd_mlp", [](auto x) { return odd_mlp(x); }, 37, 50);
  add_model<double, 123>("double_mlp", [](auto x) { return odd_mlp(x); }, 37, 50);
  add_model<float, 96, 96, 3>("mobile", [](auto x) { return mobile(x); }, 1, 8);
  add_model<float, 60, 44, 1>("unet", [](auto x) { return unet(x); }, 3, 6);
  add_model<float, 200, 20>("tcn", [](auto x) { return tcn(x); }, 3, 12);
  add_model<float, 40, 50>("bigru", [](auto x) { return bigru(x); }, 1, 21);
  add_model<float, 100, 96>("decoder", [](auto x) { return decoder(x); }, 2, 6);
  return run_all(argc, argv);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
