/// `matmul(sparse, dense)`: [batch, K] x [K, N] -> [batch, N], and `sparse_matrix`, which builds its left side.
#pragma once

#include <cstdint>

#include <tenon/features/bag.hpp>

namespace tenon {
namespace detail {

/// Indices as checked columns. Operands: their row ends, the indices, and the row ends of the values.
struct CheckedColumns {
  static constexpr Traits traits{.name = "sparse_matrix"};
  Index width;

  template <class T>
  void run(const Call& call) const {
    for (Index row = 0; row < call.shape(0)[0]; ++row) {
      const Index indices = range_ending_at(call.in<T>(0), row).size();
      const Index values = range_ending_at(call.in<T>(2), row).size();
      if (indices != values) fail({"sparse_matrix: row ", row, " has ", indices, " indices but ", values, " values"});
    }
    for (Index i = 0; i < call.result.shape[0]; ++i)
      call.out<T>()[i] = index_below(width, call.inputs[1], i, traits.name);
  }

  void describe(AttributeSink& sink) const { sink.add("width", {width}); }
};

/// Its first operand, under the dims of the second, which has as many entries.
struct Relisted {
  static constexpr Traits traits{.name = "relisted", .takes = Takes::anything};

  template <class T>
  void run(const Call& call) const {
    run_copy(this, call);
  }
};

}  // namespace detail

/// The `[batch, Width]` matrix whose rows have `values` in the columns that `indices` list.
template <Index Width, class Indices, class Values>
auto sparse_matrix(const Indices& indices, const Values& values) {
  using namespace detail;
  if constexpr (Poisoned<Indices> || Poisoned<Values>) {
    return Poison{};
  } else if constexpr (!Sparse<Indices> || !Sparse<Values>) {
    constexpr auto error =
        make_compile_error<Diagnostic("sparse_matrix", "needs sparse indices and sparse values"), Indices>();
    return checked(error);
  } else if constexpr (!Integer<dtype_of<Indices>> || !Element<dtype_of<Values>> || Width < 0) {
    constexpr auto error =
        make_compile_error<Diagnostic("sparse_matrix", "needs a width, integer indices and numbers as values", "width",
                                      Width, "indices", dtype<dtype_of<Indices>>, "values", dtype<dtype_of<Values>>)>();
    return checked(error);
  } else {
    if constexpr (!InGraph<Indices> && !InGraph<Values>) {
      if (indices.dense_shape()[0] != values.dense_shape()[0])
        fail({"sparse_matrix: the numbers of rows differ: ", indices.dense_shape(), ", ", values.dense_shape()});
    }
    using T = dtype_of<Values>;
    const auto& listed = beside(indices, values);
    const auto& given = beside(values, indices);
    const Array<std::int64_t> size(Width);
    const auto& width = beside(size, listed);
    const auto rows = listed.part(row_ends_part);
    const auto places = listed.part(values_part);
    const auto columns = apply_like<std::int64_t, Shape<entries>>(CheckedColumns{Width}, places,
                                                                  {rows, places, given.part(row_ends_part)});
    const auto numbers = apply_like<T, Shape<entries>>(Relisted{}, places, {given.part(values_part), part_of(columns)});
    return sparse_from<T>(rows, part_of(columns), part_of(width), part_of(numbers));
  }
}

template <Sparse X, Operand Table>
auto matmul(const X& sparse, const Table& dense) {
  using namespace detail;
  if constexpr (Poisoned<decltype(check_table<"matmul", Table>())>) {
    return checked(check_table<"matmul", Table>());
  } else if constexpr (!std::same_as<dtype_of<X>, dtype_of<Table>>) {
    constexpr auto error = make_compile_error<Diagnostic("matmul", "dtypes differ; use cast<T>", dtype<dtype_of<X>>,
                                                         dtype<dtype_of<Table>>)>();
    return checked(error);
  } else {
    return sum_bags<true>(sparse, dense, Bag::sum);
  }
}

}  // namespace tenon
