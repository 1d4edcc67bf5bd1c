/// `profile(function, inputs...)`: the time, the arithmetic and the memory of each step of a compiled function.
#pragma once

#include <algorithm>
#include <cstdio>
#include <ctime>
#include <iosfwd>
#include <string>
#include <vector>

#include <tenon/plan/function.hpp>

namespace tenon {

struct StepProfile {
  std::string name;  ///< the op's scope, or else its name
  std::string ops;   ///< with those fused onto it: `conv2d+add+relu`
  Extents shape;
  int threads = 1;
  double seconds = 0;       ///< the least over the calls
  Index multiply_adds = 0;  ///< by the direct method, for a product; else 0
  Index bytes = 0;          ///< of its result and its scratch memory

  double gflops() const { return seconds > 0 ? 2e-9 * static_cast<double>(multiply_adds) / seconds : 0; }
};

struct Profile {
  std::vector<StepProfile> steps;
  Index arena_bytes = 0;  ///< steps share it, and it also holds the packed weights

  double seconds() const {
    double total = 0;
    for (const auto& step : steps) total += step.seconds;
    return total;
  }

  friend std::ostream& operator<<(std::ostream& stream, const Profile& profile) {
    const auto print = [&](const char* format, auto... values) {
      char line[512];
      std::snprintf(line, sizeof line, format, values...);
      stream << line;
    };
    print("%10s %6s %8s %7s %9s  %s\n", "us", "%", "GFLOP/s", "threads", "KiB", "step");
    const double total = profile.seconds();
    for (const auto& step : profile.steps) {
      print("%10.2f %6.1f %8.1f %7d %9.1f  ", step.seconds * 1e6, 100 * step.seconds / total, step.gflops(),
            step.threads, static_cast<double>(step.bytes) / 1024);
      stream << detail::join({step.name, ": ", step.ops, " ", step.shape, "\n"});
    }
    print("%10.2f us in all, with an arena of %.1f KiB\n", total * 1e6,
          static_cast<double>(profile.arena_bytes) / 1024);
    return stream;
  }
};

namespace detail {

inline double seconds_now() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  static const auto start = now.tv_sec;  // keeps the nanoseconds within a double's digits
  return static_cast<double>(now.tv_sec - start) + 1e-9 * static_cast<double>(now.tv_nsec);
}

inline StepProfile describe_step(const Program& program, const Stage::Task& task) {
  const Step& step = program.steps[task.step];
  const KernelTable& table = step.kernel.table();
  const Buffer& result = step.writes() ? task.call.inputs[0] : task.call.result;
  StepProfile row{step.writes()        ? program.steps[step.inputs[0]].name
                  : step.scope.empty() ? step.name
                                       : step.scope,
                  std::string(table.traits.name), result.shape, task.call.threads.parts()};
  for (const int fused : step.epilogue) row.ops += join({"+", program.steps[fused].kernel.traits().name});
  row.multiply_adds = step.kernel.multiply_adds(task.call);
  row.bytes = task.call.result.bytes() + task.scratch_capacity;
  return row;
}

/// Times the steps of a plan that has just run, and whose inputs are still alive.
inline Profile profile_plan(const Plan& plan) {
  Profile result{{}, plan.arena_bytes()};
  for (const auto& task : plan.stage().tasks()) result.steps.push_back(describe_step(*plan.program(), task));

  const FloatMode flushed;
  // Ranks must make the same number of calls, so they cannot go by the clock.
  bool joins_ranks = false;
  for (const Step& step : plan.program()->steps) joins_ranks = joins_ranks || step.kernel.traits().joins_ranks;
  const double end = joins_ranks ? 0 : seconds_now() + 0.5;
  for (int call = 0; call < (joins_ranks ? 20 : 3) || seconds_now() < end; ++call) {
    auto row = result.steps.begin();
    for (const auto& task : plan.stage().tasks()) {
      const double start = seconds_now();
      task.run(task.op, task.call);
      const double seconds = seconds_now() - start;
      row->seconds = call == 0 ? seconds : std::min(row->seconds, seconds);
      ++row;
    }
  }
  return result;
}

}  // namespace detail

/// Calls a snapshot of `function` for about half a second, so the function's own weights and state do not change.
/// Reading the clock adds some 30 ns to each step.
template <class... In, class Out, class... X>
Profile profile(const Function<Inputs<In...>, Out>& function, const X&... inputs) {
  auto copy = function.snapshot();
  const auto profile_arguments = [&](const auto&... arguments) {
    copy(arguments...);
    return detail::profile_plan(copy.plan());
  };
  if constexpr (sizeof...(X) == sizeof...(In)) {
    return profile_arguments(detail::as_argument<detail::PortsOf<In>>(inputs)...);
  } else {
    return profile_arguments(inputs...);  // which reports the mistake
  }
}

}  // namespace tenon
