/// The primitives behind `attention` and `self_attention`.
///
/// They take q, k and v, or one operand that has the three side by side; and then the mask, if there is one.
#pragma once

#include <vector>

#include <tenon/kernels/attention.hpp>
#include <tenon/ops/primitive.hpp>

namespace tenon::detail {

/// Which key a causal query is level with, where the counts of queries and keys differ.
enum class CausalAlignment : std::uint8_t { unstated, upper_left, lower_right };

inline constexpr const char* unaligned_causal_rule =
    "causal needs as many queries as keys; use causal_lower_right if the queries are the last positions, or "
    "causal_upper_left";

struct AttentionOp {
  int heads = 1;  ///< side by side on the last axis; operands of rank 4 have an axis for them instead
  bool causal = false;
  bool joined = false;
  bool has_mask = false;
  CausalAlignment alignment = CausalAlignment::unstated;

  int sources() const { return joined ? 1 : 3; }

  /// Two products and a softmax, for each pair of a query and a key.
  Index work(const Call& call) const {
    return call.shape(0).size() * (joined ? call.shape(0)[-2] : 3 * call.shape(1)[-2]);
  }

  /// Two of the three parts of the work are products, and the third is the softmax.
  Index multiply_adds(const Call& call) const { return work(call) / 3 * 2; }

  /// The heads of an operand, or of third `third` of a joined one.
  template <class T>
  Heads<T> heads_of(const Buffer& buffer, int third = -1) const {
    const Extents& shape = buffer.shape;
    const Index example = shape.product(1, shape.rank);
    if (shape.rank == 4) return {buffer.as<T>(), example, shape[2] * shape[3], shape[3]};
    if (third < 0) return {buffer.as<T>(), example, shape[2] / heads, shape[2]};
    const bool has_memory = buffer.data && shape.size() > 0;  // there is none yet when scratch is measured
    return {buffer.as<T>() + (has_memory ? third * shape[2] / 3 : 0), example, shape[2] / 3 / heads, shape[2]};
  }

  template <class T>
  [[gnu::noinline]] Attention<T> kernel(const Call& call) const {
    const auto source = [&](int which) -> const Buffer& { return call.inputs[joined ? 0 : which]; };
    const Extents& q = source(0).shape;
    const Index shares = q.rank == 4 ? 1 : joined ? 3 * heads : heads;
    Attention<T> made{.examples = q[0],
                      .heads = q.rank == 4 ? q[1] : heads,
                      .queries = q[-2],
                      .keys = source(1).shape[-2],
                      .depth = q[-1] / shares,
                      .value_depth = source(2).shape[-1] / shares,
                      .causal = causal,
                      .q = heads_of<const T>(source(0), joined ? 0 : -1),
                      .k = heads_of<const T>(source(1), joined ? 1 : -1),
                      .v = heads_of<const T>(source(2), joined ? 2 : -1)};
    if (causal && alignment == CausalAlignment::unstated && made.queries != made.keys) {
      fail({"attention: ", unaligned_causal_rule, "; got ", made.queries, " queries and ", made.keys, " keys"});
    }
    if (alignment == CausalAlignment::lower_right) made.causal_offset = made.keys - made.queries;
    if (has_mask) {
      const Extents& mask = call.shape(sources());
      made.mask = {call.in<bool>(sources()), mask[0] == 1 ? 0 : mask.product(1, mask.rank), 0,
                   mask.rank == 3 ? mask[2] : 0};
    }
    return made;
  }

  void describe(AttributeSink& sink) const {
    sink.add("heads", {heads});
    sink.add("causal", {causal});
    sink.add("causal_lower_right", {alignment == CausalAlignment::lower_right});
    sink.add("joined", {joined});
    sink.add("has_mask", {has_mask});
  }
};

/// The operands of `Attend`, then its result's gradient -> the gradient of one operand.
struct AttendGradient : AttentionOp {
  static constexpr Traits traits{.name = "attention_gradient"};
  int operand = 0;

  Index work(const Call& call) const { return 2 * AttentionOp::work(call); }
  Index multiply_adds(const Call& call) const { return 2 * AttentionOp::multiply_adds(call); }

  template <class T>
  Index scratch(const Call& call) const {
    return kernel<T>(call).backward_elements() * call.threads.parts() * Index{sizeof(T)};
  }

  template <class T>
  void run(const Call& call) const {
    const auto target = [&](int which) {
      if (joined) return heads_of<T>(call.result, which);
      return which == operand ? heads_of<T>(call.result) : Heads<T>{};
    };
    kernel<T>(call).backward(heads_of<const T>(call.inputs.back()), {target(0), target(1), target(2)},
                             reinterpret_cast<T*>(call.scratch), call.threads);
  }

  void describe(AttributeSink& sink) const {
    AttentionOp::describe(sink);
    sink.add("operand", {operand});
  }
};

struct Attend : AttentionOp {
  static constexpr Traits traits{.name = "attention", .has_other_sequences = true};

  template <class T>
  Index scratch(const Call& call) const {
    return kernel<T>(call).forward_elements() * call.threads.parts() * Index{sizeof(T)};
  }

  template <class T>
  void run(const Call& call) const {
    kernel<T>(call).forward(heads_of<T>(call.result), reinterpret_cast<T*>(call.scratch), call.threads);
  }

  template <class T>
  Term<T> gradient(At<T> at, int operand) const {
    std::vector<Node*> inputs = at.site.node->inputs;
    inputs.push_back(at.upstream().node);
    return emit<T>(AttendGradient{*this, operand}, at.dims(operand), inputs);
  }
};

}  // namespace tenon::detail
