/// Views between Tenon and Eigen. Neither way copies, and element (i, j) is the same on both sides.
#pragma once

#include <type_traits>

#include <tenon/array/view.hpp>
#include <tenon/kernels/simd.hpp>

namespace tenon {
namespace detail {

template <class M>
concept EigenMemory = requires(M& matrix) {
  matrix.data();
  matrix.rowStride();
};

template <int Size, auto Name>
constexpr auto eigen_dim() {
  if constexpr (Size == Eigen::Dynamic) {
    return Name;
  } else {
    return Size;
  }
}

constexpr int eigen_size(const Dim& dim) {
  return dim.is_static() ? static_cast<int>(dim.size) : Eigen::Dynamic;
}

template <class M, class S>
auto view_matrix(M& matrix) {
  using T = std::remove_pointer_t<decltype(matrix.data())>;
  constexpr bool unit_step = M::InnerStrideAtCompileTime == 1;
  if constexpr (S::rank == 1) {
    if constexpr (unit_step) {
      return typename S::template Typed<View, T>(matrix.data(), Extents{matrix.size()});
    } else {
      return typename S::template Typed<StridedView, T>(matrix.data(), {matrix.size()}, {matrix.innerStride()});
    }
  } else {
    const Extents extents{matrix.rows(), matrix.cols()};
    constexpr bool packed = M::IsVectorAtCompileTime ||
                            (M::IsRowMajor && std::is_base_of_v<Eigen::PlainObjectBase<std::remove_const_t<M>>, M>);
    if constexpr (unit_step && packed) {
      return typename S::template Typed<View, T>(matrix.data(), extents);
    } else {
      return
          typename S::template Typed<StridedView, T>(matrix.data(), extents, {matrix.rowStride(), matrix.colStride()});
    }
  }
}

}  // namespace detail

/// Views an Eigen matrix, map or block: `view(m)`, or with its dims spelled, `view<batch, 3>(m)`.
/// A vector has rank 1. Sizes that Eigen holds at run time are named `rows` and `columns` by default.
template <auto... D, class Matrix>
  requires detail::EigenMemory<std::remove_reference_t<Matrix>>
auto view(Matrix&& matrix) {
  using M = std::remove_reference_t<Matrix>;
  using detail::eigen_dim;
  constexpr auto rows = eigen_dim<M::RowsAtCompileTime, dim<"rows">>();
  constexpr auto columns = eigen_dim<M::ColsAtCompileTime, dim<"columns">>();
  constexpr Dims own = sizeof...(D) == 2 || !M::IsVectorAtCompileTime ? Shape<rows, columns>::dims
                       : M::RowsAtCompileTime == 1                    ? Shape<columns>::dims
                                                                      : Shape<rows>::dims;
  if constexpr (!std::is_reference_v<Matrix> && std::is_base_of_v<Eigen::PlainObjectBase<std::remove_const_t<M>>, M>) {
    constexpr auto error = detail::make_compile_error<detail::Diagnostic(
        "view", "a temporary matrix would be gone before its view", own)>();
    return detail::checked(error);
  } else if constexpr (sizeof...(D) == 0 && own.rank == 1) {
    return detail::view_matrix<M, Shape<derived<own[0]>>>(matrix);
  } else if constexpr (sizeof...(D) == 0) {
    return detail::view_matrix<M, Shape<rows, columns>>(matrix);
  } else if constexpr (!detail::may_match(own, Shape<D...>::dims)) {
    constexpr auto error = detail::make_compile_error<detail::Diagnostic("view", "shapes differ", "got", own,
                                                                         "expected", Shape<D...>::dims)>();
    return detail::checked(error);
  } else {
    return detail::view_matrix<M, Shape<D...>>(matrix);
  }
}

/// An `Eigen::Map` of an array or a view: a column vector for rank 1, a row-major matrix for rank 2.
template <Contiguous X>
auto as_eigen(X&& x) {
  using S = shape_of<X>;
  using T = std::remove_pointer_t<decltype(x.data())>;
  if constexpr (S::rank != 1 && S::rank != 2) {
    constexpr auto error =
        detail::make_compile_error<detail::Diagnostic("as_eigen", "needs one axis or two", S::dims)>();
    return detail::checked(error);
  } else if constexpr (!std::is_reference_v<X> && !requires { x.borrows({}); }) {
    constexpr auto error = detail::make_compile_error<detail::Diagnostic(
        "as_eigen", "a temporary array would be gone before its view", S::dims)>();
    return detail::checked(error);
  } else {
    constexpr int rows = detail::eigen_size(S::dims[0]);
    constexpr int columns = S::rank == 1 ? 1 : detail::eigen_size(S::dims[-1]);
    using Matrix =
        Eigen::Matrix<dtype_of<X>, rows, columns, columns == 1 && rows != 1 ? Eigen::ColMajor : Eigen::RowMajor>;
    using Map = Eigen::Map<std::conditional_t<std::is_const_v<T>, const Matrix, Matrix>>;
    return Map(detail::borrow_data(x), x.extent(0), S::rank == 1 ? 1 : x.extent(-1));
  }
}

}  // namespace tenon
