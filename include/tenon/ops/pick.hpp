/// One index for each row of the last axis: `pick` reads that element, and `one_hot` marks it.
///
/// Indices have any integer dtype. One outside the row throws.
#pragma once

#include <algorithm>

#include <tenon/kernels/indexed.hpp>
#include <tenon/ops/step.hpp>

namespace tenon {
namespace detail {

/// Writes rows of zeros, but for `value(row)` at each row's index.
template <class T, class Value>
void mark_rows(const Call& call, const Buffer& indices, std::string_view op, const Value& value) {
  const Index length = call.result.shape[-1];
  call.threads.split(indices.shape.size(), 1, [&](Range rows) {
    std::fill_n(call.out<T>() + rows.begin * length, rows.size() * length, T{});
    for (Index row = rows.begin; row < rows.end; ++row)
      call.out<T>()[row * length + index_below(length, indices, row, op)] = value(row);
  });
}

struct PickGradient {
  static constexpr Traits traits{.name = "pick_gradient", .index_operands = 0b10};

  template <class T>
  void run(const Call& call) const {
    mark_rows<T>(call, call.inputs[1], traits.name, [&](Index row) { return call.in<T>(0)[row]; });
  }

  template <class T>
  Term<T> gradient(At<T> at, int) const;
};

struct PickFromRows {
  static constexpr Traits traits{.name = "pick", .takes = Takes::anything, .index_operands = 0b10, .fuses = true};

  static constexpr Verdict rule(const Dims& x, const Dims& indices) {
    if (x.rank == 0 || x.without(-1) != indices) return "needs one index for each row";
    return indices;
  }

  /// A row costs about as much as a vector of elements.
  Index work(const Call& call) const { return call.result.shape.size() * map_lanes * work_per_element; }

  template <class T>
  void run(const Call& call) const {
    const Index length = call.shape(0)[-1];
    fill_blocks(call, [&](Range rows) {
      for (Index row = rows.begin; row < rows.end; ++row)
        call.out<T>()[row] = call.in<T>(0)[row * length + index_below(length, call.inputs[1], row, traits.name)];
    });
  }

  template <class T>
  Term<T> gradient(At<T> at, int) const {
    return emit<T>(PickGradient{}, at.dims(0), {at.upstream().node, at.input(1).node});
  }
};

template <class T>
Term<T> PickGradient::gradient(At<T> at, int) const {
  return emit<T>(PickFromRows{}, at.dims(0), {at.upstream().node, at.input(1).node});
}

template <class To>
struct OneHot {
  static constexpr Traits traits{.name = "one_hot", .takes = Takes::anything, .index_operands = 0b1};

  template <class>
  using Result = To;

  template <class>
  void run(const Call& call) const {
    mark_rows<To>(call, call.inputs[0], traits.name, [](Index) { return To{1}; });
  }
};

template <auto Classes, class To>
struct OneHotOf {
  static constexpr Traits traits = OneHot<To>::traits;
  static constexpr bool names_its_dims = true;
  static constexpr OneHot<To> lowered() { return {}; }

  static constexpr Verdict rule(const Dims& indices) {
    if (to_dim(Classes).is_below(1)) return "needs one class or more";
    if (indices.rank == max_rank) return "there may be at most 8 axes";
    Dims result = indices;
    result.push_back(to_dim(Classes));
    return result;
  }
};

}  // namespace detail

/// [..., N] and indices [...] -> [...], such as the value of the action that was taken in each state.
template <Operand X, Operand Indices>
auto pick(const X& x, const Indices& indices) {
  return detail::checked(detail::apply<detail::PickFromRows{}>(x, indices));
}

template <Operand Indices>
auto pick(const Indices& indices) {
  return detail::step<detail::PickFromRows{}>("", indices);
}

/// [...] -> [..., Classes], of dtype `T`.
template <auto Classes, Element T = float, Operand Indices>
auto one_hot(const Indices& indices) {
  return detail::checked(detail::apply<detail::OneHotOf<Classes, T>{}>(indices));
}

template <auto Classes, Element T = float>
auto one_hot(std::string_view name = {}) {
  return detail::step<detail::OneHotOf<Classes, T>{}>(name);
}

}  // namespace tenon
