// Each layer alone, small and large. `forward` is inference; `backward` is a whole SGD step, with the
// gradient of the input. The argument is the batch.
#include <string>

#include "harness.hpp"

namespace {

using namespace harness;

template <class T, auto... D>
void time_layer(benchmark::State& state, const auto& layer, bool backward) {
  Graph graph;
  const auto guard = graph.as_default_graph();
  const auto x = input<T, batch, D...>("x");
  const auto data = random_like(x, state.range(0));
  if (!backward) return time_calls(state, compile(inputs(x), outputs(x | layer)), data);

  // Training a variable that is added to the input asks for the input's gradient too.
  const auto shifted = Floating<T> ? x + variable<T>("offset") : x;
  const auto loss = mean(square(shifted | layer));
  time_calls(state, compile(inputs(x), outputs(loss), minimize(loss, SGD{1e-6})), data);
}

template <class T, auto... D>
void add_layer(const std::string& name, auto layer) {
  for (const bool backward : {false, true}) {
    const auto body = [=](benchmark::State& state) { time_layer<T, D...>(state, layer, backward); };
    add(name + (backward ? "/backward" : "/forward"), body)->Arg(1)->Arg(64);
  }
}

}  // namespace

int main(int argc, char** argv) try {
  add_layer<float, 200>("dense", dense<300>("l"));
  add_layer<float, 64, 200>("relu", relu());
  add_layer<float, 64, 200>("leaky_relu", leaky_relu());
  add_layer<float, 64, 200>("elu", elu());
  add_layer<float, 64, 200>("gelu", gelu());
  add_layer<float, 64, 200>("silu", silu());
  add_layer<float, 64, 200>("sigmoid", sigmoid());
  add_layer<float, 64, 200>("tanh", tanh());
  add_layer<float, 64, 200>("softplus", softplus());
  add_layer<float, 64, 200>("softmax", softmax());
  add_layer<float, 64, 200>("prelu", prelu("l"));
  add_layer<float, 64, 200>("dropout", dropout(0.1));
  add_layer<float, 64, 200>("layer_norm", layer_norm("l"));
  add_layer<float, 64, 200>("rms_norm", rms_norm("l"));
  add_layer<float, 28, 28, 32>("conv2d", conv2d<48, 3>("l"));
  add_layer<float, 28, 28, 32>("conv2d_strided", conv2d<48, 3, stride<2>>("l"));
  add_layer<float, 28, 28, 32>("conv2d_pointwise", conv2d<48, 1>("l"));
  add_layer<float, 28, 28, 32>("conv2d_grouped", conv2d<64, 3, groups<4>>("l"));
  add_layer<float, 28, 28, 32>("conv2d_depthwise", conv2d<32, 3, groups<32>>("l"));
  add_layer<float, 28, 28, 32>("conv2d_transpose", conv2d_transpose<16, 4, stride<2>, same>("l"));
  add_layer<float, 28, 28, 32>("max_pool", max_pool<2>());
  add_layer<float, 28, 28, 32>("avg_pool", avg_pool<2>());
  add_layer<float, 28, 28, 32>("global_avg_pool", global_avg_pool());
  add_layer<float, 28, 28, 32>("upsample", upsample<2>());
  add_layer<float, 28, 28, 32>("upsample_bilinear", upsample<2, interpolate>());
  add_layer<float, 28, 28, 32>("batch_norm", batch_norm("l"));
  add_layer<float, 28, 28, 32>("group_norm", group_norm<8>("l"));
  add_layer<float, 50, 96>("conv1d", conv1d<96, 3, dilation<2>, causal>("l"));
  add_layer<float, 50, 96>("conv1d_transpose", conv1d_transpose<48, 4, stride<2>>("l"));
  add_layer<float, 50, 96>("lstm", lstm<80>("l"));
  add_layer<float, 50, 96>("gru", gru<80>("l"));
  add_layer<float, 50, 96>("self_attention", self_attention<4>("l"));
  add_layer<int, 50>("embedding", embedding<5000, 96>("l"));
  return run_all(argc, argv);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
