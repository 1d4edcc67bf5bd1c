/// Metrics are named scalar tensors, each a mean over its batch. Scores are their means over many batches.
#pragma once

#include <algorithm>
#include <cmath>
#include <initializer_list>
#include <iosfwd>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <tenon/core/format.hpp>
#include <tenon/graph/tensor.hpp>
#include <tenon/io/example_format.hpp>

namespace tenon {
namespace detail {

template <class X>
constexpr auto check_metric() {
  if constexpr (Poisoned<X>) {
    return Poison{};
  } else if constexpr (!Symbolic<X>) {
    return make_compile_error<Diagnostic("metric", "takes a tensor of a graph, not an array"), X>();
  } else if constexpr (X::rank != 0) {
    return make_compile_error<Diagnostic("metric", "must be a scalar; take its mean", shape_of<X>::dims)>();
  } else {
    return Ok{};
  }
}

}  // namespace detail

struct Metric {
  std::string name;
  AnyTensor value;

  template <Operand X>
  Metric(std::string_view label, const X& scalar) : name(label) {
    detail::checked(detail::check_metric<X>());
    if constexpr (Symbolic<X>) value = scalar;
  }
};

/// `{{"loss", loss}, {"accuracy", accuracy(logits, label)}}`, or a loss alone. `fit` takes the first for the loss.
class Metrics : public std::vector<Metric> {
 public:
  using vector::vector;

  template <Operand X>
  Metrics(const X& loss) : vector{Metric("loss", loss)} {}
};

struct Scores {
  std::vector<std::string> names{};
  std::vector<double> values{};  ///< NaN if there were no examples
  Index examples = 0;

  bool empty() const { return names.empty(); }

  [[gnu::cold]] double operator[](std::string_view name) const {
    std::string known;
    for (std::size_t i = 0; i < names.size(); ++i) {
      if (names[i] == name) return values[i];
      known += detail::join({i > 0 ? ", " : "", names[i]});
    }
    detail::fail({"there is no metric called ", name, "; there are {", known, "}"});
  }

  /// `loss 0.3012`
  [[gnu::cold]] std::string text(std::size_t index) const {
    const double size = std::abs(values[index]);
    const bool is_plain = size == 0 || (size >= 1e-2 && size < 1e5);
    const std::string number = std::isnan(size) ? "nan" : detail::formatted(is_plain ? "%.4f" : "%.3e", values[index]);
    return detail::join({detail::printable(names[index]), " ", number});
  }

  [[gnu::cold]] std::string text() const {
    std::string all;
    for (std::size_t i = 0; i < names.size(); ++i) all += detail::join({i > 0 ? "  " : "", text(i)});
    return all;
  }

  friend std::ostream& operator<<(std::ostream& stream, const Scores& scores) { return stream << scores.text(); }
};

namespace detail {

[[gnu::cold]] inline std::vector<std::string> names_of(std::string_view context, const Metrics& metrics) {
  if (metrics.empty()) fail({context, ": needs at least one metric"});
  std::vector<std::string> names;
  for (const Metric& metric : metrics) {
    if (metric.name.empty()) fail({context, ": a metric needs a name"});
    if (!is_utf8(metric.name)) fail({context, ": the metric name ", printable(metric.name), " is not UTF-8"});
    for (const std::string& earlier : names) {
      if (earlier == metric.name) fail({context, ": two metrics are called ", earlier});
    }
    names.push_back(metric.name);
  }
  return names;
}

/// Sums over examples. They are plain numbers in one run, so that ranks can add them and a checkpoint can hold them.
class Totals {
 public:
  Totals() = default;
  explicit Totals(std::size_t metrics) : numbers(first_metric + metrics) {}

  double& examples() { return numbers[0]; }
  double examples() const { return numbers[0]; }

  /// Counts trouble: steps that were not finite, or ranks that were interrupted.
  double& faults() { return numbers[1]; }
  double faults() const { return numbers[1]; }

  double& sum(std::size_t metric) { return numbers[first_metric + metric]; }
  double sum(std::size_t metric) const { return numbers[first_metric + metric]; }

  void clear() { std::ranges::fill(numbers, 0); }

  void add(const Totals& more) {
    for (std::size_t i = 0; i < numbers.size(); ++i) numbers[i] += more.numbers[i];
  }

  [[gnu::cold]] Scores means(const std::vector<std::string>& names) const {
    Scores scores{names, {numbers.begin() + first_metric, numbers.end()}, static_cast<Index>(examples())};
    for (double& value : scores.values) value /= examples();
    return scores;
  }

  std::vector<double> numbers;

 private:
  static constexpr int first_metric = 2;
};

}  // namespace detail
}  // namespace tenon
