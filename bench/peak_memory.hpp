/// The most memory that this process has held.
#pragma once

#include <fstream>
#include <string>

namespace harness {

/// `getrusage` would count the parent's too.
inline long peak_kibibytes() {
  std::ifstream status("/proc/self/status");
  long peak = 0;
  for (std::string word; status >> word;) {
    if (word == "VmHWM:") status >> peak;
  }
  return peak;
}

}  // namespace harness
