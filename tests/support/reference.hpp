/// Compares a compiled function, and its gradients, with what PyTorch computed. `tests/reference/` makes the files.
#pragma once

#include <boost/mpl/list.hpp>
#include <map>
#include <string>
#include <vector>

#include "support.hpp"

namespace support {

using FloatAndDouble = boost::mpl::list<float, double>;

/// The part of `Reference` that needs no types, and so is compiled once.
class ReferenceCase : public FreshGraph {
 public:
  ReferenceCase(const std::string& file, const std::string& name);

  /// The mode that the function is compiled in.
  tenon::Mode mode = tenon::Mode::inference;

  /// Also run by the function, which is then called `calls` times.
  tenon::Update update;
  int calls = 1;

 protected:
  struct Line {
    std::string kind;
    std::string name;
    tenon::Extents shape;
    std::vector<double> values;
  };

  /// Runs the function, and compares every output, gradient and `after` line.
  boost::test_tools::assertion_result compare(const tenon::AnyTensor& y, const std::vector<tenon::AnyTensor>& gradients,
                                              double tolerance);

  /// The placeholders and variables that have `gradient` lines, in order.
  std::vector<tenon::AnyTensor> differentiated() const;

  /// cos(0.7 i + 0.3) for each element of `y`.
  tenon::AnyTensor weights_for(const tenon::AnyTensor& y) const;

  std::vector<Line> lines_;
};

/// One case of a file in `tests/reference/data/`, with a default graph of its own.
///
/// Make a `placeholder` for each input, under the case's name for it; write the model; then call `matches`.
/// The tolerance is relative to 1 + |expected|: 1e-9 for double, whose references have 11 digits, and 2e-5 for
/// float, which allows for sums of a few hundred roundings.
template <tenon::Floating T>
class Reference : public ReferenceCase {
 public:
  using ReferenceCase::ReferenceCase;

  template <tenon::Symbolic Y>
  boost::test_tools::assertion_result matches(const Y& y) {
    return matches_untyped(y);
  }

 private:
  boost::test_tools::assertion_result matches_untyped(const tenon::AnyTensor& y) {
    using namespace tenon::detail;
    std::vector<tenon::AnyTensor> gradients;
    if (const auto targets = differentiated(); !targets.empty()) {
      // The type's shape is a stand-in: differentiation reads shapes from the nodes.
      const tenon::Tensor<T> weighted((Term<T>{y.node()} * Term<T>{weights_for(y).node()}).node);
      gradients = tenon::gradient(weighted, targets);
    }
    return compare(y, gradients, std::same_as<T, float> ? 2e-5 : 1e-9);
  }
};

}  // namespace support
