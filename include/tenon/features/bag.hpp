/// The op behind `embedding_bag` and the sparse `matmul`: each result row is a weighted sum of a table's rows.
#pragma once

#include <algorithm>
#include <cstdint>

#include <tenon/features/parts.hpp>
#include <tenon/ops/gather.hpp>

namespace tenon {

/// How a bag's rows are joined. An empty bag gives zeros.
enum class Bag : std::uint8_t { mean, sum };

namespace detail {

/// The factor of each entry of one bag.
template <class T>
struct BagWeights {
  const T* own;  ///< or null
  T shared;

  BagWeights(const T* weights, Bag bag, Range listed)
      : own(weights), shared(bag == Bag::mean ? 1 / static_cast<T>(std::max<Index>(listed.size(), 1)) : 1) {}

  T operator[](Index entry) const { return own ? own[entry] : shared; }
};

/// A row for each entry: its bag's gradient, times its factor. Operands: the row ends, that gradient, and any weights.
struct BagGradient {
  static constexpr Traits traits{.name = "bag_gradient"};
  Bag bag;

  template <class T>
  void run(const Call& call) const {
    using V = simd::Vector<T>;
    const Index width = call.result.shape[1];
    call.threads.split(call.shape(0)[0], 1, [&](Range rows) {
      for (Index row = rows.begin; row < rows.end; ++row) {
        const Range listed = range_ending_at(call.in<std::int64_t>(0), row);
        const BagWeights<T> weights(call.inputs.size() > 2 ? call.in<T>(2) : nullptr, bag, listed);
        for (Index entry = listed.begin; entry < listed.end; ++entry) {
          for (Index i = 0; i < width; i += V::width) {
            const V slope = V::load(call.in<T>(1) + row * width + i, width - i);
            (slope * weights[entry]).store(call.out<T>() + entry * width + i, width - i);
          }
        }
      }
    });
  }
};

/// Operands: the row ends, the indices and the table. A product also has the weights, and the sparse side's width.
template <bool IsProduct>
struct BagSum {
  static constexpr Traits traits{.name = IsProduct ? "sparse_matmul" : "embedding_bag"};
  Bag bag = Bag::sum;

  Index multiply_adds(const Call& call) const { return IsProduct ? call.shape(1).size() * call.shape(2)[1] : 0; }

  Index work(const Call& call) const {
    return (call.shape(0).size() + call.shape(1).size()) * call.shape(2)[1] * work_per_element;
  }

  template <class T>
  Index scratch(const Call& call) const {
    return IndexedRows<T>::scratch(call.inputs[1]);
  }

  template <class T>
  void run(const Call& call) const {
    using V = simd::Vector<T>;
    const Index width = call.result.shape[1];
    const Index count = call.shape(1).size();
    const Index* indices = checked_indices(call);
    const T* table = call.in<T>(2);
    call.threads.split(call.result.shape[0], 1, [&](Range rows) {
      for (Index row = rows.begin; row < rows.end; ++row) {
        const Range listed = range_ending_at(call.in<std::int64_t>(0), row);
        const BagWeights<T> weights(IsProduct ? call.in<T>(3) : nullptr, bag, listed);
        T* total = call.out<T>() + row * width;
        if (listed.size() > max_sequential_terms) {
          sum_long_bag(table, indices, weights, listed, width, total);
          continue;
        }
        std::fill_n(total, width, T{});
        for (Index entry = listed.begin; entry < listed.end; ++entry) {
          if (entry + table_rows_ahead < count) prefetch_row(table + indices[entry + table_rows_ahead] * width, width);
          const T* source = table + indices[entry] * width;
          const V weight = weights[entry];
          for (Index i = 0; i < width; i += V::width)
            multiply_add(V::load(source + i, width - i), weight, V::load(total + i, width - i))
                .store(total + i, width - i);
        }
      }
    });
  }

  template <class T>
  Term<T> gradient(At<T> at, int operand) const {
    if (operand != 2) fail({"gradient: ", traits.name, " has none for its sparse operand"});
    const auto& in = at.site.node->inputs;
    const Dims dims{at.dims(1)[0], at.dims(2)[1]};
    Node* upstream = at.upstream().node;
    const Term<T> slopes = IsProduct ? emit<T>(BagGradient{bag}, dims, {in[0], upstream, in[3]})
                                     : emit<T>(BagGradient{bag}, dims, {in[0], upstream});
    in[2]->variable.has_lazy_rows = true;
    return table_gradient<T>(in[2], slopes.node, in[1]);
  }

  void describe(AttributeSink& sink) const { sink.add("averages", {bag == Bag::mean}); }

 private:
  template <class T>
  static void sum_long_bag(const T* table, const Index* indices, BagWeights<T> weights, Range entries, Index width,
                           T* total) {
    using V = simd::Vector<T>;
    for (Index i = 0; i < width; i += V::width) {
      CascadeSum<V> sum;
      for (Index entry = entries.begin; entry < entries.end; ++entry)
        sum.add(V::load(table + indices[entry] * width + i, width - i) * weights[entry]);
      sum.get_total().store(total + i, width - i);
    }
  }

  static const Index* checked_indices(const Call& call) {
    const Index length = call.shape(2)[0];
    if (IsProduct && *call.in<std::int64_t>(4) != length) {
      fail({"matmul: inner dimensions differ: ", Extents{call.shape(0)[0], *call.in<std::int64_t>(4)}, " and ",
            call.shape(2)});
    }
    auto* indices = reinterpret_cast<Index*>(call.scratch);
    for (Index i = 0, count = call.shape(1).size(); i < count; ++i)
      indices[i] = index_below(length, call.inputs[1], i, traits.name);
    return indices;
  }
};

template <Text Name, class Table>
constexpr auto check_table() {
  if constexpr (Poisoned<Table>) {
    return Poison{};
  } else if constexpr (!Floating<dtype_of<Table>> || Table::rank != 2) {
    return make_compile_error<Diagnostic(Name.view(), "needs a matrix of float or double", dtype<dtype_of<Table>>,
                                         shape_of<Table>::dims)>();
  } else {
    return Ok{};
  }
}

template <bool IsProduct, class X, class Table>
auto sum_bags(const X& sparse, const Table& dense, Bag bag) {
  const auto& x = beside(sparse, dense);
  const auto& table = beside(dense, sparse);
  Index width = 0;
  if constexpr (Concrete<Table>) width = dense.extent(1);
  const auto sum = [&](auto... parts) {
    return apply_by_row<dtype_of<Table>, dim_of<Table, 1>>(BagSum<IsProduct>{bag}, width, {parts...});
  };
  if constexpr (IsProduct) {
    return sum(x.part(row_ends_part), x.part(columns_part), part_of(table), x.part(values_part), x.part(width_part));
  } else {
    return sum(x.part(row_ends_part), x.part(values_part), part_of(table));
  }
}

}  // namespace detail
}  // namespace tenon
