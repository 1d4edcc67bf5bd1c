/// What all losses share: the mean over the batch, or one value for each example.
#pragma once

#include <cstdint>

#include <tenon/ops/reductions.hpp>
#include <tenon/ops/reshape.hpp>

namespace tenon {

enum class Averaging : std::uint8_t { batch_mean, per_example };
inline constexpr Averaging per_example = Averaging::per_example;

namespace detail {

/// The mean over all axes, or over all but the first.
template <Averaging How, class X>
auto average(const X& losses) {
  if constexpr (How == Averaging::batch_mean) {
    return apply<Over<Mean>{}>(losses);
  } else if constexpr (X::rank <= 1) {
    return losses;
  } else {
    return apply<Over<Mean, 1>{}>(apply<Flatten{}>(losses));
  }
}

/// A loss whose `Formula` gives a value for each element.
template <class Formula, Averaging How>
struct ElementLoss {
  static constexpr Traits traits{.name = Formula::name, .composes = true};

  template <class... Parameter>
  static constexpr Verdict rule(const Dims& prediction, const Dims& target, const Parameter&...) {
    return prediction == target ? Verdict(target) : Verdict("shapes differ");
  }

  static auto compose(const auto&... operands) { return average<How>(Formula::of(operands...)); }
};

}  // namespace detail
}  // namespace tenon
