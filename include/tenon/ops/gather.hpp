/// Reading and adding at listed positions of one axis. Each is the other's gradient.
///
/// `gather<Axis>(x, indices)` replaces the axis with the axes of `indices`, which have any integer dtype.
/// Repeated indices add up, in `scatter_add` and in gradients. An index outside the axis throws.
#pragma once

#include <tenon/kernels/indexed.hpp>
#include <tenon/ops/row_gradient.hpp>
#include <tenon/ops/step.hpp>

namespace tenon {
namespace detail {

/// What the ops below share. Operand 1 is the indices.
struct Indexing {
  int axis = 0;

  constexpr Verdict gathered(const Dims& x, const Dims& indices) const {
    if (!x.has_axis(axis)) return "no such axis";
    if (x.rank - 1 + indices.rank > max_rank) return "there may be at most 8 axes";
    Dims result;
    for (int i = 0; i < x.rank; ++i) {
      if (i != x.position_of(axis)) {
        result.push_back(x[i]);
      } else {
        for (const Dim& listed : indices) result.push_back(listed);
      }
    }
    return result;
  }

  template <class T>
  Index scratch(const Call& call) const {
    return IndexedRows<T>::scratch(call.inputs[1]);
  }

  void describe(AttributeSink& sink) const { sink.add("axis", {axis}); }
};

struct GatherGradient;

template <class T>
Term<T> table_gradient(Node* table, Node* upstream, Node* indices);

/// An embedding is a gather whose errors bear the name that the user wrote.
template <bool Embeds = false, class Gradient = GatherGradient>
struct Gathering : Indexing {
  static constexpr Traits traits{.name = Embeds ? "embedding" : "gather",
                                 .takes = Takes::anything,
                                 .index_operands = 0b10,
                                 .fuses = true,
                                 .reorders_elements = true};

  constexpr Verdict rule(const Dims& x, const Dims& indices) const {
    if (Embeds && x.rank != 2) return "weights must be [vocabulary, width]";
    return gathered(x, indices);
  }

  Index work(const Call& call) const { return call.result.shape.size() * work_per_element; }

  template <class T>
  void run(const Call& call) const {
    const IndexedRows<T> rows(call, call.shape(0), axis, traits.name);
    fill_blocks(call, [&](Range range) { rows.read(call.in<T>(0), call.out<T>(), range); });
  }

  template <class T>
  Term<T> gradient(At<T> at, int) const {
    if constexpr (Embeds) {
      return table_gradient<T>(at.input(0).node, at.upstream().node, at.input(1).node);
    } else {
      return emit<T>(Gradient{{axis}}, at.dims(0), {at.upstream().node, at.input(1).node});
    }
  }
};

/// `scatter_add` onto zeros. Operands: the updates and the indices.
struct GatherGradient : Indexing {
  static constexpr Traits traits{.name = "gather_gradient", .index_operands = 0b10};

  template <class T>
  Index scratch(const Call& call) const {
    return IndexedRows<T>::get_add_scratch(call.inputs[1], call.result.shape[axis]);
  }

  template <class T>
  void run(const Call& call) const {
    IndexedRows<T>(call, call.result.shape, axis, traits.name).add(nullptr, call.in<T>(0), call.out<T>());
  }

  template <class T>
  Term<T> gradient(At<T> at, int) const {
    return emit<T>(Gathering<>{{axis}}, at.dims(0), {at.upstream().node, at.input(1).node});
  }
};

struct EmbeddingGradient : GatherGradient {
  static constexpr Traits traits{.name = "embedding_gradient", .index_operands = 0b10};
};

/// The gradient of looking up rows, in the form that an optimizer can condense.
template <class T>
Term<T> table_gradient(Node* table, Node* upstream, Node* indices) {
  table->variable.condense = RowCondenser<T>::condense;
  return emit<T>(EmbeddingGradient{}, table->dims, {upstream, indices});
}

struct ScatterAdd : Indexing {
  static constexpr Traits traits{.name = "scatter_add", .takes = Takes::numbers, .index_operands = 0b10};

  constexpr Verdict rule(const Dims& x, const Dims& indices, const Dims& updates) const {
    const Verdict listed = gathered(x, indices);
    if (listed.broken_rule) return listed;
    if (listed.dims != updates) return Verdict("the updates need the shape that gather gives", listed.dims);
    return x;
  }

  template <class T>
  Index scratch(const Call& call) const {
    return IndexedRows<T>::get_add_scratch(call.inputs[1], call.result.shape[axis]);
  }

  template <class T>
  void run(const Call& call) const {
    IndexedRows<T>(call, call.result.shape, axis, traits.name).add(call.in<T>(0), call.in<T>(2), call.out<T>());
  }

  template <class T>
  Term<T> gradient(At<T> at, int operand) const {
    if (operand == 0) return at.upstream();
    return emit<T>(Gathering<>{{axis}}, at.dims(2), {at.upstream().node, at.input(1).node});
  }
};

}  // namespace detail

template <int Axis = 0, Operand X, Operand Indices>
auto gather(const X& x, const Indices& indices) {
  return detail::checked(detail::apply<detail::Gathering<>{{Axis}}>(x, indices));
}

template <int Axis = 0, Operand Indices>
auto gather(const Indices& indices) {
  return detail::step<detail::Gathering<>{{Axis}}>("", indices);
}

/// `x`, with `updates` added where `gather<Axis>(x, indices)` would read.
template <int Axis = 0, Operand X, Operand Indices, Operand Updates>
auto scatter_add(const X& x, const Indices& indices, const Updates& updates) {
  return detail::checked(detail::apply<detail::ScatterAdd{{Axis}}>(x, indices, updates));
}

template <int Axis = 0, Operand Indices, Operand Updates>
auto scatter_add(const Indices& indices, const Updates& updates) {
  return detail::step<detail::ScatterAdd{{Axis}}>("", indices, updates);
}

/// Indices [...] and weights [vocabulary, width] -> [..., width].
template <Operand Indices, Operand Weights>
auto embedding(const Indices& indices, const Weights& weights) {
  return detail::checked(detail::apply<detail::Gathering<true>{}>(weights, indices));
}

}  // namespace tenon
