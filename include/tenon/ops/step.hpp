/// An op as a step of a chain: `relu(x)` is the op, and `relu()` the layer.
#pragma once

#include <boost/hana/basic_tuple.hpp>
#include <boost/hana/unpack.hpp>
#include <string>
#include <string_view>

#include <tenon/ops/apply.hpp>

namespace tenon {

/// A function of one tensor. If it has a name, it runs in the scope of that name.
template <class Body>
struct Layer {
  std::string name;
  Body body;

  /// The same as `x | *this`.
  template <class X>
  auto operator()(const X& x) const {
    return x | *this;
  }
};

/// Applies `op` to its input, then to the operands it holds.
template <auto op, class... Operands>
struct OpLayer {
  static constexpr std::string_view kind = decltype(op)::traits.name;

  template <class Input>
  static constexpr Dim parameters{0};

  boost::hana::basic_tuple<Operands...> operands;

  template <class X>
  auto operator()(const X& x) const {
    if constexpr (sizeof...(Operands) == 0) {
      return detail::apply<op>(x);
    } else {
      return boost::hana::unpack(operands, [&](const auto&... rest) { return detail::apply<op>(x, rest...); });
    }
  }
};

namespace detail {

template <auto op, class... Operands>
Layer<OpLayer<op, Operands...>> step(std::string_view name, const Operands&... operands) {
  return {std::string(name), {boost::hana::basic_tuple<Operands...>(operands...)}};
}

}  // namespace detail

/// The operands of a binary op: plain numbers, but not both.
template <class A, class B>
concept OperandPair = OperandOrNumber<A> && OperandOrNumber<B> && (Operand<A> || Operand<B>);

}  // namespace tenon
