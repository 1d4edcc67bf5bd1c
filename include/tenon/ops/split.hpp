/// Cuts an axis into a tuple of parts: `split<Axis, 3>(x)` gives three equal ones, and `split<Axis, 2, rest, 4>(x)`
/// those sizes. On a dynamic axis, one of the sizes must be `rest`.
#pragma once

#include <cstddef>
#include <tuple>
#include <utility>

#include <tenon/ops/reshape.hpp>
#include <tenon/ops/slice.hpp>

namespace tenon {
namespace detail {

struct EqualPart : Cut {
  static constexpr Traits traits{.name = "split", .takes = Takes::anything, .fuses = true, .checks_sizes = true};

  constexpr Verdict rule(const Dims& x) const {
    if (!x.has_axis(place.axis)) return "no such axis";
    if (place.shares < 1) return "needs one part or more";
    if (x[place.axis].size % place.shares != 0) return "the parts do not divide the axis";
    Dims result = x;
    result[place.axis] = x[place.axis] / place.shares;
    return result;
  }
};

template <int Axis, Index Parts>
struct EqualSplit {
  static constexpr Traits traits = EqualPart::traits;
  static constexpr std::size_t count = Parts < 1 ? 1 : Parts;

  static constexpr EqualPart part(Index index) { return {{{.axis = Axis, .share = index, .shares = Parts}}}; }
  static constexpr Verdict rule(const Dims& x) { return part(0).rule(x); }
};

template <int Axis, Index... Size>
struct SizedSplit {
  static constexpr Traits traits = EqualPart::traits;
  static constexpr std::size_t count = sizeof...(Size);
  static constexpr Index sizes[count]{Size...};
  static constexpr int rests = ((Size == rest ? 1 : 0) + ...);
  static constexpr Index total = (Size + ...) - rests * rest;

  /// Where part `index` begins. After `rest`, that is known only from the end.
  static constexpr Index bound(Index index) {
    Index before = 0;
    bool from_end = false;
    for (Index i = 0; i < index; ++i) {
      from_end = from_end || sizes[i] == rest;
      before += sizes[i] == rest ? 0 : sizes[i];
    }
    if (!from_end) return before;
    return before == total ? to_end : before - total;
  }

  static constexpr SliceRange part(Index index) { return {{{Axis, bound(index)}}, bound(index + 1)}; }

  static constexpr Verdict rule(const Dims& x) {
    if (!x.has_axis(Axis)) return "no such axis";
    if (rests > 1 || ((Size < 1 && Size != rest) || ...)) return "sizes must be above 0, and only one `rest`";
    if (rests == 0 && !x[Axis].is_static()) return "a dynamic axis needs a `rest`";
    if (rests == 0 ? x[Axis] != total : x[Axis].is_below(total))
      return Verdict("the sizes do not add up to the axis", Dims{total});
    return x;
  }
};

template <class Split, Index Position>
struct PartOf {
  static constexpr Traits traits = Split::traits;
  static constexpr auto lowered() { return Split::part(Position); }
  static constexpr Verdict rule(const Dims& x) { return lowered().rule(x); }
};

/// Checks the whole split once, so that a mistake is not reported for each part.
template <class Split, class X>
constexpr auto check_split() {
  if constexpr (Poisoned<X>) {
    return Poison{};
  } else {
    using Check = OpCheck<Split{}, typename Describe<X>::Type>;
    if constexpr (Check::passes) {
      return Ok{};
    } else {
      return make_compile_error<Check::diagnose()>();
    }
  }
}

/// After a mistake there are still as many parts, so that a structured binding adds no second error.
template <class Split, class Check, class X, std::size_t... I>
auto split_parts(Check, const X& x, std::index_sequence<I...>) {
  if constexpr (Poisoned<Check>) {
    return std::tuple<Repeated<Poison, I>...>{};
  } else {
    const auto& whole = settled(x);
    return std::tuple{apply<PartOf<Split, Index{I}>{}>(whole)...};
  }
}

}  // namespace detail

template <int Axis, Index First, Index... More, Operand X>
auto split(const X& x) {
  using namespace detail;
  using Split = std::conditional_t<sizeof...(More) == 0, EqualSplit<Axis, First>, SizedSplit<Axis, First, More...>>;
  return split_parts<Split>(checked(check_split<Split, X>()), x, std::make_index_sequence<Split::count>{});
}

}  // namespace tenon
