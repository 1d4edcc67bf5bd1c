/// The compile-time check of one use of an op: its dtypes, then its shape rule.
#pragma once

#include <cstddef>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include <tenon/array/operand.hpp>
#include <tenon/ops/primitive.hpp>

namespace tenon::detail {

/// All that the check needs of an operand. Checks are keyed on it, so arrays and tensors share them.
template <class T, class S>
struct Typed {
  using value_type = T;
  using shape_type = S;
  static constexpr bool is_number = false;
};

template <class T>
struct PlainNumber {
  using value_type = std::conditional_t<std::same_as<T, bool>, bool, std::conditional_t<std::integral<T>, int, float>>;
  using shape_type = ShapeOf<>;
  static constexpr bool is_number = true;
};

template <class X>
struct Describe {
  using Type = Typed<dtype_of<X>, shape_of<X>>;
};

template <Number X>
struct Describe<X> {
  using Type = PlainNumber<X>;
};

constexpr bool has_bit(unsigned mask, std::size_t bit) {
  return bit < 32 && (mask >> bit & 1U) != 0;
}

/// The operand that sets the dtype: the first of the greatest merit. A tensor outranks a floating-point number,
/// and that an integer.
constexpr std::size_t leading_operand(unsigned skipped, std::initializer_list<int> merits) {
  std::size_t best = 0;
  int best_merit = 0;
  for (std::size_t i = 0; i < merits.size(); ++i) {
    if (has_bit(skipped, i) || merits.begin()[i] <= best_merit) continue;
    best = i;
    best_merit = merits.begin()[i];
  }
  return best;
}

constexpr Dims replace_dim(Dims dims, const Dim& from, const Dim& to) {
  for (int axis = 0; axis < dims.rank; ++axis) {
    if (dims[axis] == from) dims[axis] = to;
  }
  return dims;
}

template <auto op, class... X>
struct OpCheck {
  using Op = std::remove_const_t<decltype(op)>;
  static constexpr std::size_t arity = sizeof...(X);
  static constexpr Dtype dtypes[arity]{dtype<dtype_of<X>>...};
  static constexpr bool is_number[arity]{X::is_number...};
  static constexpr unsigned special = Op::traits.index_operands | Op::traits.bool_operands;

  static constexpr std::size_t leader = leading_operand(special, {(!X::is_number           ? 3
                                                                   : Floating<dtype_of<X>> ? 2
                                                                                           : 1)...});
  using T = dtype_of<std::tuple_element_t<leader, std::tuple<X...>>>;

  static constexpr Verdict infer_shape(const std::same_as<Dims> auto&... operands) {
    if constexpr (requires { op.rule(operands...); }) {
      return Verdict(op.rule(operands...));
    } else {
      Verdict result = Dims{};
      ((result = result.broken_rule ? result : broadcast(result.dims, operands)), ...);
      return result;
    }
  }

  static constexpr Verdict verdict = infer_shape(shape_of<X>::dims...);
  static constexpr const Dims& dims = verdict.dims;

  /// The shape error. It names `ensure_shape` if the rule would hold with a dynamic dim equal to another of the dims.
  static constexpr Diagnostic diagnose_shapes() {
    constexpr std::string_view name = Op::traits.name;
    Diagnostic result = verdict.shows_dims ? Diagnostic(name, verdict.broken_rule, shape_of<X>::dims..., verdict.dims)
                                           : Diagnostic(name, verdict.broken_rule, shape_of<X>::dims...);
    std::vector<Dim> all_dims(verdict.dims.begin(), verdict.dims.end());
    (all_dims.insert(all_dims.end(), shape_of<X>::dims.begin(), shape_of<X>::dims.end()), ...);
    for (const Dim& from : all_dims) {
      for (const Dim& to : all_dims) {
        if (from.is_static() || from == to || to.is_below(2)) continue;
        if (infer_shape(replace_dim(shape_of<X>::dims, from, to)...).broken_rule) continue;
        result.message << ensure_shape_fix;
        return result;
      }
    }
    return result;
  }

  /// Empty if the use is valid.
  static constexpr Diagnostic diagnose() {
    constexpr std::string_view name = Op::traits.name;
    constexpr Dtype own = dtype<T>;
    if (IsElementwise<Op> && arity > max_map_operands)
      return Diagnostic(name, "an elementwise op has too many operands", "got", Index{arity}, "at most",
                        Index{max_map_operands});
    for (std::size_t i = 0; i < arity; ++i) {
      const Dtype given = dtypes[i];
      if (has_bit(Op::traits.index_operands, i)) {
        if (given.is_floating() || given == dtype<bool>)
          return Diagnostic(name, "indices must be integers; use cast<T>", given);
      } else if (has_bit(Op::traits.bool_operands, i)) {
        if (given != dtype<bool>) return Diagnostic(name, "the condition must be bool", given);
      } else if (is_number[i]) {
        if (given.is_floating() && !own.is_floating()) {
          return Diagnostic(name, "a floating-point number does not go with an integer tensor; use cast<T>", own);
        }
      } else if (given != own) {
        return Diagnostic(name, "dtypes differ; use cast<T>", own, given);
      }
    }
    if (Op::traits.takes == Takes::floats && !own.is_floating())
      return Diagnostic(name, "needs float or double; use cast<T>", own);
    if (Op::traits.takes == Takes::numbers && own == dtype<bool>)
      return Diagnostic(name, "needs numbers; use cast<T>", own);
    if (Op::traits.takes == Takes::bools && own != dtype<bool>) return Diagnostic(name, "needs bool", own);
    if constexpr (verdict.broken_rule != nullptr) return diagnose_shapes();
    return Diagnostic();
  }

  static constexpr bool passes = diagnose().message.empty();

  /// The dtype that operand `I` has once it is an array.
  template <std::size_t I, class Given>
  using In = std::conditional_t<Given::is_number && !has_bit(special, I), T, dtype_of<Given>>;
};

}  // namespace tenon::detail
