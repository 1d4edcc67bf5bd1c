/// Folds each elementwise step into the step that feeds it, where nothing else reads the value between them.
#pragma once

#include <algorithm>
#include <vector>

#include <tenon/plan/program.hpp>

namespace tenon::detail {

/// The latest operand of `step` that can take it as an epilogue, or -1.
[[gnu::cold]] inline int find_host(const Program& program, const Step& step, const std::vector<int>& uses) {
  int host = -1;
  for (const int index : step.inputs) {
    const Step& producer = program.steps[index];
    const bool fuses = producer.kernel.traits().fuses || producer.kernel.table().loop;
    const bool alike = producer.dtype == step.dtype && producer.dims == step.dims && producer.is_fixed == step.is_fixed;
    if (fuses && alike && uses[index] == std::count(step.inputs.begin(), step.inputs.end(), index))
      host = std::max(host, index);
  }
  return host;
}

[[gnu::cold]] inline void fuse(Program& program) {
  std::vector<int> uses(program.steps.size(), 0);
  for (const Step& step : program.steps) {
    for (const int input : step.inputs) ++uses[input];
  }
  for (const int output : program.outputs) ++uses[output];

  for (Step& step : program.steps) {
    if (!step.kernel.table().loop) continue;
    const int host = find_host(program, step, uses);
    if (host < 0) continue;
    std::replace(step.inputs.begin(), step.inputs.end(), host, Step::itself);

    // The two trade places, since all the operands of both are ready only at the later one.
    Step& producer = program.steps[host];
    std::swap(step.kernel, producer.kernel);
    std::swap(step.packed, producer.packed);
    step.name.swap(producer.name);
    step.scope.swap(producer.scope);
    step.inputs.swap(producer.inputs);
    step.epilogue.swap(producer.epilogue);
    step.epilogue.push_back(host);
    producer.is_dead = true;
  }
}

}  // namespace tenon::detail
