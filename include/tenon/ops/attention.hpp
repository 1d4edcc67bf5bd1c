/// Scaled dot-product attention: `softmax(q k^T / sqrt(depth)) v`.
///
/// `attention(q, k, v)`: [batch, queries, depth], [batch, keys, depth], [batch, keys, out] -> [batch, queries, out].
/// `attention<Heads>` splits each last axis into that many heads; or all three have a heads axis after the batch.
/// With `causal`, query `i` sees keys 0 to `i`, and their counts must be equal unless the option states an alignment.
/// A bool mask may follow, true for each key that is seen:
/// [batch, keys] or [batch, queries, keys], where a batch of 1 serves all. A query that sees no key gives zeros.
///
/// `self_attention<Heads>(x, W_qkv, b_qkv, W_out, b_out)`: [batch, time, D] -> [batch, time, D], as PyTorch's
/// `nn.MultiheadAttention`. `W_qkv` is [D, 3 * D] and `W_out` [D, D].
#pragma once

#include <tenon/ops/attend.hpp>
#include <tenon/ops/matmul.hpp>
#include <tenon/ops/option.hpp>

namespace tenon {
/// `causal` for any counts of queries and keys. The first query is level with the first key.
inline constexpr auto causal_upper_left = detail::CausalAlignment::upper_left;
/// `causal` for any counts of queries and keys. The last query is level with the last key, as in decoding.
inline constexpr auto causal_lower_right = detail::CausalAlignment::lower_right;

namespace detail {

/// A plain number is the count of heads. An option that is not known leaves no heads.
template <auto... Option>
constexpr AttentionOp attention_options() {
  AttentionOp made{.causal = has_option<Causal, Option...> || has_option<CausalAlignment, Option...>};
  [[maybe_unused]] const auto take = [&]<class O>(O option) {
    if constexpr (Integer<O>) made.heads = static_cast<int>(option);
    if constexpr (std::same_as<O, CausalAlignment>) made.alignment = option;
  };
  (take(Option), ...);
  const bool has_count = (Integer<std::remove_const_t<decltype(Option)>> || ...);
  if (sizeof...(Option) != (has_count ? 1U : 0U) + (made.causal ? 1U : 0U)) made.heads = 0;
  return made;
}

/// The rule that the heads and the mask break, or null.
template <class... Mask>
constexpr const char* attention_objection(int heads, const Dims& q, const Dims& v, const Mask&... mask) {
  if (heads < 1) return "the options are a number of heads, 1 or more, and causal";
  if (q.rank == 4 && heads != 1) return "the operands already have an axis of heads";
  if (q[-1] / heads * heads != q[-1] || v[-1] / heads * heads != v[-1]) return "the heads must divide the last axis";
  [[maybe_unused]] const auto fits = [&](const Dims& given) {
    if (given.rank < 2 || (given[0] != q[0] && given[0] != 1)) return false;
    return given.without(0) == Dims{v[-2]} || given.without(0) == Dims{q[-2], v[-2]};
  };
  return (fits(mask) && ...) ? nullptr : "the mask must be [batch, keys] or [batch, queries, keys]";
}

struct SeparateAttention : AttentionOp {
  static constexpr Traits traits{.name = "attention", .bool_operands = 0b1000};
  constexpr Attend lowered() const { return {*this}; }

  template <class... Mask>
  constexpr Verdict rule(const Dims& q, const Dims& k, const Dims& v, const Mask&... mask) const {
    if (q.rank != 3 && q.rank != 4) return "q must be [batch, queries, depth] or [batch, heads, queries, depth]";
    if (k.rank != q.rank || q.without(-2) != k.without(-2)) return "q and k may differ only in length";
    if (v.rank != q.rank || k.without(-1) != v.without(-1)) return "k and v may differ only in their last axis";
    if (const char* objection = attention_objection(heads, q, v, mask...)) return objection;
    if (causal && alignment == CausalAlignment::unstated && !may_match({q[-2]}, {k[-2]})) return unaligned_causal_rule;
    Dims result = q;
    result[-1] = v[-1];
    return result;
  }
};

/// Trusts its operands, which `SelfAttention` has checked.
struct JoinedAttention : AttentionOp {
  static constexpr Traits traits{.name = "attention", .bool_operands = 0b10};
  constexpr Attend lowered() const { return {*this}; }

  template <class... Mask>
  static constexpr Verdict rule(const Dims& joined, const Mask&...) {
    return Dims{joined[0], joined[1], joined[2] / 3};
  }
};

template <int Heads, bool IsCausal>
struct SelfAttention {
  static constexpr Traits traits{.name = "self_attention", .bool_operands = 0b100000, .composes = true};

  template <class... Mask>
  static constexpr Verdict input_rule(const Dims& x, const Mask&... mask) {
    if (x.rank != 3) return "the input must be [batch, time, features]";
    const char* objection = attention_objection(Heads, x, x, mask...);
    return objection ? Verdict(objection) : Verdict(x);
  }

  template <class... Mask>
  static constexpr Verdict rule(const Dims& x, const Dims& w_qkv, const Dims& b_qkv, const Dims& w_out,
                                const Dims& b_out, const Mask&... mask) {
    const Verdict verdict = input_rule(x, mask...);
    if (verdict.broken_rule) return verdict;
    const Dim& width = x[2];
    if (w_qkv != Dims{width, width * 3} || b_qkv != Dims{width * 3}) return "W_qkv must be [D, 3D], and b_qkv [3D]";
    if (w_out != Dims{width, width} || b_out != Dims{width}) return "W_out must be [D, D], and b_out [D]";
    return verdict;
  }

  template <class X, class Wqkv, class Bqkv, class Wout, class Bout, class... Mask>
  static auto compose(const X& x, const Wqkv& w_qkv, const Bqkv& b_qkv, const Wout& w_out, const Bout& b_out,
                      const Mask&... mask) {
    constexpr JoinedAttention attend{{Heads, IsCausal, true, sizeof...(Mask) > 0}};
    return apply<Dense{}>(apply<attend>(apply<Dense{}>(x, w_qkv, b_qkv), mask...), w_out, b_out);
  }
};

}  // namespace detail

template <auto... Option, Operand Q, Operand K, Operand V, Operand... Mask>
  requires(sizeof...(Mask) <= 1)
auto attention(const Q& q, const K& k, const V& v, const Mask&... mask) {
  constexpr detail::AttentionOp options = detail::attention_options<Option...>();
  constexpr detail::SeparateAttention op{
      {options.heads, options.causal, false, sizeof...(Mask) > 0, options.alignment}};
  return detail::checked(detail::apply<op>(q, k, v, mask...));
}

/// The four weights, then the mask if there is one.
template <auto Heads, auto... Option, Operand X, Operand... Others>
  requires(sizeof...(Others) == 4 || sizeof...(Others) == 5)
auto self_attention(const X& x, const Others&... others) {
  constexpr detail::AttentionOp options = detail::attention_options<Heads, Option...>();
  return detail::checked(detail::apply<detail::SelfAttention<options.heads, options.causal>{}>(x, others...));
}

}  // namespace tenon
