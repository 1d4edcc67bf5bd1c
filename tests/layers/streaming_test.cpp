
#include "support/malloc_counter.hpp"
#include "support/support.hpp"

using namespace tenon;
using namespace support;

namespace {

constexpr auto frames = dim<"frames">;
using Sound = Array<float, batch, frames, 1>;

template <auto... Option>
auto model(const Tensor<float, batch, frames, 1>& audio) {
  return audio | conv1d<5, 3, dilation<4>, causal, Option...>("conv") | tanh() | lstm<19, Option...>("lstm") |
         conv1d<3, 1, causal, no_bias, Option...>("mix") | gru<7, Option...>("gru") | dense<1>("fc");
}

/// One model twice over the same weights: as a stream, and as a function of whole sequences.
struct Streaming : FreshGraph {
  Tensor<float, batch, frames, 1> audio = placeholder<float, batch, frames, 1>("audio");
  Tensor<float, batch, frames, 1> streamed = model<stateful>(audio);
  Tensor<float, batch, frames, 1> plain = shared(audio);
  using Play = decltype(compile(inputs(audio), outputs(streamed)));
  Play play = compile(inputs(audio), outputs(streamed));
  Play whole = compile(inputs(audio), outputs(plain));

  static Tensor<float, batch, frames, 1> shared(const Tensor<float, batch, frames, 1>& x) {
    const Scope scope(reuse);
    return model<>(x);
  }
};

Sound noise(Index examples, Index length) {
  return random_array<float, batch, frames, 1>(1, examples, length);
}

Sound part(const Sound& sound, Index first, Index count) {
  Sound block(sound.extent(0), count);
  for (Index example = 0; example < sound.extent(0); ++example) {
    for (Index i = 0; i < count; ++i) block(example, i, 0) = sound(example, first + i, 0);
  }
  return block;
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(streaming, Streaming)

BOOST_AUTO_TEST_CASE(blocks_of_any_length_give_the_result_of_one_long_call) {
  const Sound in = noise(3, 50);
  const Sound expected = whole(in);
  Index done = 0;
  for (const Index count : {0, 1, 1, 7, 0, 8, 9, 1, 23}) {
    BOOST_TEST(close(play(part(in, done, count)), part(expected, done, count)));
    done += count;
  }
}

BOOST_AUTO_TEST_CASE(one_stream_alone_takes_its_own_kernel_and_agrees) {
  const Sound in = noise(1, 30);
  const Sound expected = whole(in);
  Index done = 0;
  for (const Index count : {1, 0, 1, 11, 17}) {
    BOOST_TEST(close(play(part(in, done, count)), part(expected, done, count)));
    done += count;
  }
}

BOOST_AUTO_TEST_CASE(after_reserve_no_block_allocates) {
  const Sound in = noise(1, 98);
  Sound out(1, 98);
  play.reserve(batch, 1);
  play.reserve(frames, 64);
  Play copy = play.snapshot();
  for (Play* function : {&play, &copy}) {
    const long allocations = allocations_in([&] {
      function->reset_state();
      Index done = 0;
      for (const Index count : {64, 1, 0, 33}) {
        function->run(View<const float, batch, frames, 1>(in.data() + done, 1, count),
                      View<float, batch, frames, 1>(out.data() + done, 1, count));
        done += count;
      }
    });
    BOOST_TEST(allocations == 0);
    BOOST_TEST(close(out, whole(in)));
  }
}

BOOST_AUTO_TEST_CASE(reset_returns_to_the_first_call) {
  const Sound in = noise(2, 5);
  const Sound first = play(in);
  BOOST_TEST(!close(play(in), first));
  play.reset_state();
  BOOST_TEST(close(play(in), first, 0));
}

BOOST_AUTO_TEST_CASE(a_copy_takes_the_state_and_then_goes_its_own_way) {
  const Sound in = noise(2, 20);
  const Sound expected = part(whole(in), 12, 8);
  play(part(in, 0, 12));
  Play copy = play;
  Play snapshot = play.snapshot();
  for (Play* function : {&play, &copy, &snapshot}) BOOST_TEST(close((*function)(part(in, 12, 8)), expected));
}

BOOST_AUTO_TEST_CASE(another_batch_size_needs_a_reset) {
  play(noise(2, 4));
  BOOST_TEST(throws([&] { play(noise(3, 4)); }, {"conv/state", "[2, 8, 1]", "[3, 8, 1]", "reset_state"}));
  play.reset_state();
  BOOST_TEST(close(play(noise(3, 4)), whole(noise(3, 4))));
}

BOOST_AUTO_TEST_CASE(eval_always_starts_from_zero) {
  const Sound in = noise(2, 6);
  for (int call = 0; call < 2; ++call) BOOST_TEST(close(eval(streamed, feed(audio, in)), whole(in)));
}

BOOST_AUTO_TEST_CASE(training_carries_the_state_and_cuts_the_gradient_there) {
  const Sound in = noise(2, 20);
  const auto to_input = [&](const auto& y) {
    return compile(inputs(audio), outputs(y, gradient(y, audio)), {.mode = Mode::training});
  };
  auto stream = to_input(streamed);
  stream(part(in, 0, 12));
  const auto actual = stream(part(in, 12, 8));
  // No earlier output depends on the last block, so its gradient is that of the long call.
  const auto expected = to_input(plain)(in);
  BOOST_TEST(close(std::get<0>(actual), part(std::get<0>(expected), 12, 8)));
  BOOST_TEST(close(std::get<1>(actual), part(std::get<1>(expected), 12, 8)));
}

BOOST_AUTO_TEST_CASE(static_single_samples_in_double_stream_too) {
  const auto sample = placeholder<double, 1, 1, 1>();
  const auto layers = conv1d<2, 2, causal, no_bias, stateful>("first") | gru<3, stateful>("second");
  auto tick = compile(inputs(sample), outputs(sample | layers));
  const auto in = random_array<double, 1, 4, 1>(1);
  const Scope scope(reuse);
  const auto four = placeholder<double, 1, 4, 1>();
  const auto expected = eval(four | layers, feed(four, in));
  for (Index i = 0; i < 4; ++i) {
    const auto out = tick(View<const double, 1, 1, 1>(in.data() + i));
    BOOST_TEST(close(out, View<const double, 3>(expected.data() + 3 * i), 1e-12));
  }
}

BOOST_AUTO_TEST_SUITE_END()
