/// The CPU quota of a container. Workers beyond it would spin away the time of the thread that they wait for.
#pragma once

#include <algorithm>
#include <cstdio>
#include <limits>
#include <string>
#include <string_view>

#include <tenon/core/error.hpp>

namespace tenon::detail {

/// The start of a file, or nothing if it cannot be read.
[[gnu::cold]] inline std::string read_system_file(const std::string& path) {
  char text[4096];
  std::FILE* file = std::fopen(path.c_str(), "re");
  if (!file) return {};
  const std::size_t size = std::fread(text, 1, sizeof text, file);
  std::fclose(file);
  return {text, size};
}

/// The least quota of this process's cgroup and its ancestors, in cores and rounded up. `root` is the file system's.
[[gnu::cold]] inline long read_cpu_quota(std::string_view root = "") {
  long core_count = std::numeric_limits<long>::max();
  const std::string groups = read_system_file(join({root, "/proc/self/cgroup"}));
  for (std::string_view rest = groups; rest.contains('\n'); rest.remove_prefix(rest.find('\n') + 1)) {
    // A line is `id:controllers:path`, with no controllers in version 2.
    std::string_view path = rest.substr(0, rest.find('\n'));
    path.remove_prefix(path.find(':') + 1);
    const std::string_view controllers = path.substr(0, path.find(':'));
    if (!controllers.empty() && !join({",", controllers, ","}).contains(",cpu,")) continue;

    for (path.remove_prefix(path.find(':') + 1);; path = path.substr(0, path.rfind('/'))) {
      const std::string directory = join({root, "/sys/fs/cgroup/", controllers, path, "/cpu."});
      const std::string limit = controllers.empty() ? read_system_file(join({directory, "max"}))
                                                    : join({read_system_file(join({directory, "cfs_quota_us"})),
                                                            read_system_file(join({directory, "cfs_period_us"}))});
      char* end = nullptr;
      const long quota = std::strtol(limit.c_str(), &end, 10);
      const long period = std::strtol(end, nullptr, 10);
      if (quota > 0 && period > 0) core_count = std::min(core_count, (quota - 1) / period + 1);
      if (!path.contains('/')) break;
    }
  }
  return core_count;
}

}  // namespace tenon::detail
