/// What the tests of kernels share: seeded random sizes and values, and a call to write results into.
#pragma once

#include <algorithm>
#include <boost/mpl/list.hpp>
#include <cmath>
#include <initializer_list>
#include <limits>
#include <vector>

#include <tenon/core/random.hpp>
#include <tenon/kernels/call.hpp>

namespace dice {

using namespace tenon;
using namespace tenon::detail;

using FloatAndDouble = boost::mpl::list<float, double>;
using Exact = std::vector<double>;

struct Dice {
  Random random{2027};

  /// From 1 to `most`.
  Index size(Index most) { return 1 + static_cast<Index>(random.bits() % most); }
  bool flip() { return size(2) == 1; }
  Threads threads() { return {static_cast<int>(size(3)), Index{1} << 30}; }

  template <class T>
  std::vector<T> values(Index count) {
    std::vector<T> result(count);
    for (T& value : result) value = static_cast<T>(random.normal());
    return result;
  }
};

/// Rounding errors in a sum of `terms` unit products grow about as fast as `terms` does.
template <class T>
bool agree(const std::vector<T>& actual, const Exact& expected, Index terms) {
  const double tolerance = std::numeric_limits<T>::epsilon() * static_cast<double>(2 * terms + 16);
  const auto near = [&](T a, double b) { return std::abs(a - b) <= tolerance; };
  return std::equal(actual.begin(), actual.end(), expected.begin(), expected.end(), near);
}

template <class T>
struct Result {
  std::vector<T> values;
  Bytes scratch;
  Call call;

  Result(Index size, Threads threads, Index scratch_bytes = 0)
      : values(size, std::numeric_limits<T>::quiet_NaN()), scratch(scratch_bytes) {
    call = {.result = {values.data(), {size}, dtype<T>}, .threads = threads, .scratch = scratch.data()};
    call.epilogue.result = values.data();
  }
};

inline Bytes pack_with(const Packer& packer, std::initializer_list<Buffer> weights) {
  Bytes packed(packer.bytes(weights));
  packer.pack(weights, packed.data());
  return packed;
}

}  // namespace dice
