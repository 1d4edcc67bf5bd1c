/// What the real libraries made of the fixtures.
#pragma once

#include <cmath>
#include <nlohmann/json.hpp>

#include "io/files.hpp"

namespace support {

using nlohmann::json;

inline json expectations(const std::string& folder) {
  return json::parse(bytes_of(fixtures / folder / "expected.json")).at("files");
}

template <class T>
bool is_exactly(T actual, const json& expected) {
  if constexpr (tenon::Floating<T>) {
    const double wanted = expected.is_string() ? std::stod(expected.get<std::string>()) : expected.get<double>();
    return std::isnan(wanted) ? std::isnan(actual) : actual == wanted && std::signbit(actual) == std::signbit(wanted);
  } else {
    return json(actual) == expected;
  }
}

}  // namespace support
