/// `to_dense<Width>(x, fill)`: a sparse tensor of numbers as `[batch, Width]`, with `fill` where it has no entry.
///
/// Entries in one place add up. One beyond the width throws.
#pragma once

#include <algorithm>
#include <cstdint>

#include <tenon/features/parts.hpp>
#include <tenon/kernels/indexed.hpp>

namespace tenon {
namespace detail {

/// Operands: the row ends, the columns and the values.
template <class Value>
struct ToDense {
  static constexpr Traits traits{.name = "to_dense", .takes = Takes::anything};
  Value fill;

  template <class T>
  void run(const Call& call) const {
    const Index width = call.result.shape[1];
    const auto* columns = call.in<std::int64_t>(1);
    call.threads.split(call.result.shape[0], 1, [&](Range rows) {
      for (Index row = rows.begin; row < rows.end; ++row) {
        T* dense = call.out<T>() + row * width;
        const Range listed = range_ending_at(call.in<std::int64_t>(0), row);
        std::fill_n(dense, width, fill);
        for (Index i = listed.begin; i < listed.end; ++i) {
          if (columns[i] >= width)
            fail({"to_dense: row ", row, " has an entry in column ", columns[i], ", but the width is ", width});
          dense[columns[i]] = T{};
        }
        for (Index i = listed.begin; i < listed.end; ++i) dense[columns[i]] += call.in<T>(2)[i];
      }
    });
  }
};

template <auto Width, class X, class Fill>
auto densify(const X& x, [[maybe_unused]] Index width, [[maybe_unused]] Fill fill) {
  if constexpr (Poisoned<X>) {
    return x;
  } else if constexpr (!Sparse<X>) {
    return make_compile_error<Diagnostic("to_dense", "needs a sparse tensor"), X>();
  } else if constexpr (!Element<dtype_of<X>>) {
    return make_compile_error<Diagnostic("to_dense", "needs numbers; first use hash_buckets"), X>();
  } else if constexpr (Floating<Fill> && !Floating<dtype_of<X>>) {
    return make_compile_error<Diagnostic("to_dense", "a floating-point number does not go with an integer tensor",
                                         dtype<dtype_of<X>>)>();
  } else {
    using T = dtype_of<X>;
    return apply_by_row<T, Width>(ToDense<T>{narrow<T>("to_dense", fill)}, width,
                                  {x.part(row_ends_part), x.part(columns_part), x.part(values_part)});
  }
}

}  // namespace detail

template <Index Width, class Fill>
struct ToDenseLayer : detail::TakesFeatures {
  static constexpr std::string_view kind = "to_dense";
  Fill fill;

  template <class X>
  auto operator()(const X& x) const {
    return detail::densify<Width>(x, Width, fill);
  }
};

template <Index Width, class X, Number Fill = int>
  requires(!Number<X>)
auto to_dense(const X& x, Fill fill = 0) {
  return detail::checked(detail::densify<Width>(x, Width, fill));
}

template <Index Width, Number Fill = int>
Layer<ToDenseLayer<Width, Fill>> to_dense(Fill fill = 0) {
  return {{}, {{}, fill}};
}

/// An array knows its width.
template <class T, Number Fill = int>
auto to_dense(const SparseArray<T>& x, Fill fill = 0) {
  return detail::checked(detail::densify<dim<"width">>(x, x.dense_shape()[1], fill));
}

}  // namespace tenon
