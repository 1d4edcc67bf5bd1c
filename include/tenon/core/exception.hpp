/// The exception for every mistake that only a running program can find.
#pragma once

#include <stdexcept>

namespace tenon {

class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace tenon
