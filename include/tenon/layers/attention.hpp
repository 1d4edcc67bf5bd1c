/// `self_attention<Heads, options...>(name)` or `(name, mask)`: [batch, time, D] -> [batch, time, D], with variables
/// `W_qkv` [D, 3D], `b_qkv` [3D], `W_out` [D, D] and `b_out` [D]. `ops/attention.hpp` has the mask and `causal`.
#pragma once

#include <boost/hana/basic_tuple.hpp>
#include <boost/hana/unpack.hpp>

#include <tenon/layers/chain.hpp>
#include <tenon/ops/attention.hpp>

namespace tenon {

template <int Heads, bool IsCausal, class... Mask>
struct SelfAttentionLayer : detail::WithVariables {
  static constexpr std::string_view kind = "self_attention";

  template <class Input>
  static constexpr Dim parameters = (Input::dims[-1] + 1) * Input::dims[-1] * 4;

  explicit SelfAttentionLayer(const Options& given, const Mask&... mask) : WithVariables(given), mask_(mask...) {}

  template <class X>
  auto operator()(const X& x) const {
    return boost::hana::unpack(mask_, [&](const Mask&... mask) { return detail::apply<Op{}>(x, mask...); });
  }

 private:
  /// Checks what the user gave before any variable is made, so that an error shows only those shapes.
  struct Op {
    using Whole = detail::SelfAttention<Heads, IsCausal>;
    static constexpr detail::Traits traits{.name = kind, .bool_operands = 0b10, .composes = true};

    template <class... Given>
    static constexpr detail::Verdict rule(const Dims& x, const Given&... mask) {
      if (x.rank == 3 && !detail::can_size_weights(x[2])) return "the last axis must have a fixed size";
      return Whole::input_rule(x, mask...);
    }

    template <class X>
    static auto compose(const X& x, const Mask&... mask) {
      using namespace detail;
      using T = dtype_of<X>;
      constexpr auto width = dim_of<X, 2>;
      constexpr auto joined = derived<shape_of<X>::dims[2] * 3>;
      const auto w_qkv = weights<T, width, joined>("W_qkv");
      const auto b_qkv = plain_variable<T, joined>("b_qkv");
      const auto w_out = weights<T, width, width>("W_out");
      const auto b_out = plain_variable<T, width>("b_out");
      return Whole::compose(x, w_qkv, b_qkv, w_out, b_out, mask...);
    }
  };

  boost::hana::basic_tuple<Mask...> mask_;
};

namespace detail {

template <auto... Option, class... Mask>
auto self_attention_layer(std::string_view name, const Options& options, const Mask&... mask) {
  constexpr AttentionOp chosen = attention_options<Option...>();
  using Body = SelfAttentionLayer<chosen.heads, chosen.causal, Mask...>;
  return Layer<Body>{std::string(name), Body(options, mask...)};
}

}  // namespace detail

template <auto Heads, auto... Option>
auto self_attention(std::string_view name, const Options& options = detail::no_options()) {
  return detail::self_attention_layer<Heads, Option...>(name, options);
}

template <auto Heads, auto... Option, Operand Mask>
auto self_attention(std::string_view name, const Mask& mask, const Options& options = detail::no_options()) {
  return detail::self_attention_layer<Heads, Option...>(name, options, mask);
}

template <auto Heads, auto... Option>
auto self_attention() {
  return detail::checked(detail::unnamed<"self_attention", Heads>());
}

}  // namespace tenon
