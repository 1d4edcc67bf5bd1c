// Learns an overdrive effect from recordings of it, then plays it live, a block at a time.
#include <algorithm>
#include <cmath>
#include <cstdio>

#include <tenon/tenon.hpp>

using namespace tenon;

constexpr auto frames = dim<"frames">;
using Sound = Array<float, batch, frames, 1>;

struct Recording {
  Sound dry;
  Sound wet;
};

// Two tones a take, through a clipper and then a low-pass filter, which gives the effect a memory.
Recording record(int takes, int length, Random& random) {
  Recording made{Sound(takes, length), Sound(takes, length)};
  for (int take = 0; take < takes; ++take) {
    const double low = 0.02 + 0.1 * random.uniform();
    const double high = 0.2 + 0.6 * random.uniform();
    double filtered = 0;
    for (int i = 0; i < length; ++i) {
      const double sample = 0.6 * std::sin(low * i) + 0.3 * std::sin(high * i);
      filtered += 0.25 * (std::tanh(3 * sample) - filtered);
      made.dry(take, i, 0) = static_cast<float>(sample);
      made.wet(take, i, 0) = static_cast<float>(filtered);
    }
  }
  return made;
}

int main() try {
  const auto dry = input<float, batch, frames, 1>("dry");
  const auto wet = target<float, batch, frames, 1>("wet");
  const auto sound = dry | conv1d<8, 3, causal, stateful>("conv") | tanh() | gru<16, stateful>("rnn") | dense<1>("fc");
  const auto loss = mean_squared_error(sound, wet);

  constexpr int steps = 400;
  auto train =
      compile(inputs(dry, wet), outputs(loss), minimize(loss, Adam{.learning_rate = cosine_decay(0.02, steps)}));
  Random random(1);
  for (int step = 1; step <= steps; ++step) {
    const Recording takes = record(8, 128, random);
    train.reset_state();  // each take starts from silence
    const float error = train(takes.dry, takes.wet).item();
    if (step % 100 == 0) std::printf("step %d  loss %.5f\n", step, error);
  }

  // The snapshot has its own weights, so training could go on while it plays.
  constexpr int largest_block = 64;
  auto offline = compile(inputs(dry), outputs(sound), {.threads = 1});
  auto live = offline.snapshot();
  live.reserve(batch, 1);
  live.reserve(frames, largest_block);
  const auto callback = [&](const float* in, float* out, int count) {  // neither allocates nor locks
    live.run(View<const float, batch, frames, 1>(in, 1, count), View<float, batch, frames, 1>(out, 1, count));
  };

  constexpr int length = 4000;
  const Recording song = record(1, length, random);
  Sound played(1, length);
  for (int done = 0; done < length;) {
    const int count = std::min(length - done, static_cast<int>(random.bits() % (largest_block + 1)));
    callback(song.dry.data() + done, played.data() + done, count);
    done += count;
  }

  const float error_to_signal = mean_squared_error(played, song.wet).item() / mean(square(song.wet)).item();
  const float seams = max(abs(played - offline(song.dry))).item();
  std::printf("error-to-signal ratio %.5f; largest difference from one long call %.1e\n", error_to_signal, seams);
  return error_to_signal < 0.005F && seams < 1e-4F ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "amplifier: %s\n", error.what());
  return 1;
}
