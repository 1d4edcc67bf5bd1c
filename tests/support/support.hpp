/// What the tests share.
#pragma once

#include <algorithm>
#include <boost/test/unit_test.hpp>
#include <cmath>
#include <cstdint>
#include <initializer_list>
#include <limits>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include <tenon/tenon.hpp>

namespace support {

using tenon::Index;

inline constexpr float nan = std::numeric_limits<float>::quiet_NaN();
inline constexpr float infinity = std::numeric_limits<float>::infinity();

/// A fixture that gives each test a default graph of its own.
struct FreshGraph {
  tenon::Graph graph;
  tenon::DefaultGraphGuard guard{graph};
};

/// Standard normal values from `seed`, with a size for each dynamic dim.
template <class T, auto... D>
auto random_array(std::uint64_t seed, tenon::Integer auto... sizes) {
  auto array = tenon::Array<T, D...>(sizes...);
  tenon::Random random(seed);
  for (T& value : array) value = static_cast<T>(random.normal());
  return array;
}

/// The elements of an array, an expression or a tensor that needs no feed.
template <class X>
std::vector<double> values_of(const X& x) {
  const auto array = tenon::eval(x);
  return {array.begin(), array.end()};
}

/// Whether each element is within `tolerance * (1 + |expected|)`. NaN matches NaN, and an infinity itself.
inline boost::test_tools::assertion_result close(const std::vector<double>& actual, const std::vector<double>& expected,
                                                 double tolerance = 1e-5) {
  boost::test_tools::assertion_result result(false);
  if (actual.size() != expected.size()) {
    result.message() << actual.size() << " elements, not " << expected.size();
    return result;
  }
  for (std::size_t i = 0; i < actual.size(); ++i) {
    if (actual[i] == expected[i] || (std::isnan(actual[i]) && std::isnan(expected[i]))) continue;
    if (std::isfinite(expected[i]) && std::abs(actual[i] - expected[i]) <= tolerance * (1 + std::abs(expected[i])))
      continue;
    result.message() << "element " << i << " is " << actual[i] << ", not " << expected[i];
    return result;
  }
  return true;
}

template <tenon::Operand X>
auto close(const X& actual, const std::vector<double>& expected, double tolerance = 1e-5) {
  return close(values_of(actual), expected, tolerance);
}

template <tenon::Operand X, tenon::Operand Y>
auto close(const X& actual, const Y& expected, double tolerance = 1e-5) {
  return close(values_of(actual), values_of(expected), tolerance);
}

/// Whether `action` throws a `tenon::Error` whose message holds every one of `words`.
template <class Action>
boost::test_tools::assertion_result throws(const Action& action, std::initializer_list<std::string_view> words) {
  boost::test_tools::assertion_result result(false);
  try {
    action();
    result.message() << "nothing was thrown";
  } catch (const tenon::Error& error) {
    const std::string_view message = error.what();
    result = std::all_of(words.begin(), words.end(),
                         [&](std::string_view word) { return message.find(word) != message.npos; });
    result.message() << "the message was: " << message;
  }
  return result;
}

}  // namespace support
