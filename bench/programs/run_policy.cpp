// The least that a deployed model does: it builds the policy network, and runs it on one observation.
#include <cstdio>
#include <exception>

#include "../models.hpp"

using namespace tenon;

int main() try {
  auto observation = input<float, 1, 16>("observation");
  auto act = compile(inputs(observation), outputs(models::policy(observation)));

  Array<float, 1, 16> values;
  for (float& value : values) value = 0.5F;
  for (const float action : act(values)) std::printf("%.3f\n", action);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
