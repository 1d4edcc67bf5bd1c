// An agent learns to balance a pole on a cart, by policy gradient, inside a C++ simulator.
#include <cmath>
#include <cstdio>
#include <vector>

#include <tenon/tenon.hpp>

using namespace tenon;

namespace {

constexpr int longest_episode = 500;

/// The system of Barto, Sutton and Anderson (1983), in steps of 20 ms.
struct CartPole {
  Array<float, 1, 4> state;  // position, speed, angle, spin

  explicit CartPole(Random& random) {
    for (float& value : state) value = static_cast<float>(random.uniform() - 0.5) / 10;
  }

  /// Returns whether the pole is still up and the cart on its track.
  bool push(bool right) {
    constexpr float mass = 1.1F;
    constexpr float pole_moment = 0.05F;
    const float sine = std::sin(state(0, 2));
    const float cosine = std::cos(state(0, 2));
    const float drive = ((right ? 10.0F : -10.0F) + pole_moment * state(0, 3) * state(0, 3) * sine) / mass;
    const float turning = (9.8F * sine - cosine * drive) / (2.0F / 3 - pole_moment * cosine * cosine / mass);
    state += Array<float, 4>{state(0, 1), drive - pole_moment * turning * cosine / mass, state(0, 3), turning} * 0.02;
    return std::abs(state(0, 0)) < 2.4F && std::abs(state(0, 2)) < 0.21F;
  }
};

struct Experience {
  std::vector<float> states;
  std::vector<int> actions;
  std::vector<float> returns;
};

/// Plays one episode, pushing right where `choose` says so, and returns its length.
int play(Random& random, Experience& seen, auto choose) {
  CartPole cart(random);
  int length = 0;
  for (bool upright = true; upright && length < longest_episode; ++length) {
    seen.states.insert(seen.states.end(), cart.state.begin(), cart.state.end());
    seen.actions.push_back(choose(cart.state) ? 1 : 0);
    upright = cart.push(seen.actions.back() == 1);
  }
  // Each step earns 1, discounted by 0.99. An episode that was only cut short counts as endless.
  for (int left = length; left > 0; --left) {
    seen.returns.push_back(length == longest_episode ? 100 : 100 * (1 - std::pow(0.99F, static_cast<float>(left))));
  }
  return length;
}

}  // namespace

int main() try {
  const auto state = input<float, batch, 4>("state");
  const auto action = input<int, batch>("action");
  const auto earned = input<float, batch>("return");
  const Tensor logits = state | dense<32>("fc0") | tanh() | dense<2>("fc1");
  const auto advantage = (earned - mean(earned)) / 30;
  const auto loss = mean(softmax_cross_entropy<per_example>(logits, action) * advantage);
  auto learn = compile(inputs(state, action, earned), outputs(), minimize(loss, Adam{.learning_rate = 0.01}));
  auto policy = compile(inputs(state), outputs(softmax(logits)));

  Random random(1);
  const auto explore = [&](const auto& now) { return random.uniform() < policy(now)(0, 1); };
  for (int round = 1; round <= 120; ++round) {
    Experience seen;
    int steps = 0;
    for (int episode = 0; episode < 16; ++episode) steps += play(random, seen, explore);
    learn(View<float, batch, 4>(seen.states), View<int, batch>(seen.actions), View<float, batch>(seen.returns));
    if (round % 20 == 0) std::printf("round %3d  mean episode %3d steps\n", round, steps / 16);
  }

  Experience unused;
  int steps = 0;
  for (int episode = 0; episode < 20; ++episode)
    steps += play(random, unused, [&](const auto& now) { return policy(now)(0, 1) > 0.5; });
  std::printf("balanced for %d of %d steps on average\n", steps / 20, longest_episode);
  return steps / 20 >= 475 ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "cartpole: %s\n", error.what());
  return 1;
}
