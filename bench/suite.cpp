// The speed suite. `mlp/256` is the forward pass of the mlp at batch 256, and `train_mlp/128` a whole Adam step.
#include "baselines.hpp"
#include "harness.hpp"
#include "models.hpp"

namespace {

using benchmark::State;
using namespace harness;

/// One `run` of a streaming model on a block whose length is the argument.
void stream(State& state, const auto& cell) {
  Graph graph;
  const auto guard = graph.as_default_graph();
  const auto audio = input<float, 1, dim<"frames">, 1>("audio");
  auto play = compile(inputs(audio), outputs(audio | cell | dense<1>("fc")), {.threads = 1});
  time_calls(state, play, random_like(audio, state.range(0)));
}

}  // namespace

int main(int argc, char** argv) {
  const auto policy = [](auto x) { return models::policy(x); };
  const auto mlp = [](auto x) { return models::mlp(x); };
  const auto cnn = [](auto x) { return models::cnn(x); };
  const auto recurrent = [](auto x) { return models::lstm_classifier(x); };
  const auto resnet18 = [](auto x) { return models::resnet18(x); };
  const auto resnet20 = [](auto x) { return models::resnet20(x); };
  const auto encoder384 = [](auto x) { return models::encoder<384, 12>(x, 6); };
  const auto encoder128 = [](auto x) { return models::encoder<128, 4>(x, 2); };

  add("fma_peak", baselines::fma_peak);
  add("policy_on_eigen", baselines::policy_on_eigen);
  add("policy", [&](State& state) { infer<float, 16>(state, policy); })->Arg(1);
  add("mlp", [&](State& state) { infer<float, 784>(state, mlp); })->Arg(1)->Arg(256);
  add("cnn", [&](State& state) { infer<float, 28, 28, 1>(state, cnn); })->Arg(1)->Arg(64);
  add("lstm", [&](State& state) { infer<float, 64, 32>(state, recurrent); })->Arg(32);
  add("resnet18", [&](State& state) { infer<float, 224, 224, 3>(state, resnet18); })->Arg(1);
  add("encoder384", [&](State& state) { infer<float, 128, 384>(state, encoder384); })->Arg(1);
  add("train_policy", [&](State& state) { train_regressor<16>(state, policy); })->Arg(64);
  add("train_mlp", [&](State& state) { train_classifier<float, 784>(state, mlp); })->Arg(128);
  add("train_cnn", [&](State& state) { train_classifier<float, 28, 28, 1>(state, cnn); })->Arg(64);
  add("train_lstm", [&](State& state) { train_classifier<float, 64, 32>(state, recurrent); })->Arg(32);
  add("train_encoder128", [&](State& state) { train_classifier<float, 64, 128>(state, encoder128); })->Arg(16);
  add("train_resnet20", [&](State& state) { train_classifier<float, 32, 32, 3>(state, resnet20); })->Arg(64);
  add("stream_lstm", [](State& state) { stream(state, lstm<32, stateful>("rnn")); })->Arg(1)->Arg(64);
  add("stream_gru", [](State& state) { stream(state, gru<24, stateful>("rnn")); })->Arg(1)->Arg(64);
  return run_all(argc, argv);
}
