/// A tree of elementwise ops over arrays, which runs as one loop when it is assigned or evaluated.
///
/// It holds its operands by value or by owning handle, so it may be stored and outlive them.
#pragma once

#include <boost/hana/basic_tuple.hpp>
#include <boost/hana/unpack.hpp>
#include <cstddef>
#include <utility>

#include <tenon/array/array.hpp>
#include <tenon/kernels/map.hpp>

namespace tenon {

template <class Op, class T, class S, class... Operands>
class Expression;

namespace detail {

template <class X>
concept Lazy = requires { X::leaves; };

template <class X>
inline constexpr int leaf_count = 1;
template <Lazy X>
inline constexpr int leaf_count<X> = X::leaves;

template <class X>
inline constexpr int op_count = 0;
template <Lazy X>
inline constexpr int op_count<X> = X::ops;

/// What an op with `Arity` operands keeps of `x`. A tree that has grown large is evaluated instead, so
/// that neither types nor objects grow faster than the model.
template <int Arity, Concrete X>
auto hold(const X& x) {
  if constexpr (leaf_count<X> * Arity > max_map_operands || op_count<X> > 24 || sizeof(X) > 3 * max_inline_bytes) {
    return ArrayFor<X>(x).held();
  } else {
    return x.held();
  }
}

template <class X, int First, class V>
V value_of(const V* leaves) {
  if constexpr (Lazy<X>) {
    return X::template value_from<First>(leaves);
  } else {
    return leaves[First];
  }
}

template <class X, class Visit>
void for_each_leaf_of(const X& x, const Visit& visit) {
  if constexpr (Lazy<X>) {
    x.for_each_leaf(visit);
  } else {
    visit(x);
  }
}

template <class T, std::size_t>
using Repeated = T;

}  // namespace detail

template <class Op, class T, class S, class... Operands>
class Expression : public detail::Shaped<T, S> {
 public:
  static constexpr int leaves = (detail::leaf_count<Operands> + ...);
  static constexpr int ops = 1 + (detail::op_count<Operands> + ...);

  explicit Expression(const Extents& extents, Operands... operands)
      : detail::Shaped<T, S>(extents), operands_(std::move(operands)...) {}

  /// Computes one element.
  T operator()(Integer auto... position) const {
    return element(Index(detail::checked(this->offset_of(nullptr, position...))));
  }

  T item() const {
    this->require_one_element();
    return element(0);
  }

  void write_to(void* to) const {
    if constexpr (Floating<T> && is_flat<S>) {
      if (this->size() <= most_inline) {
        if (detail::FloatMode::has_traps()) [[unlikely]]
          return write_without_traps(static_cast<T*>(to));
        return write_inline(static_cast<T*>(to));
      }
    }
    if constexpr (!is_small_and_flat) {
      const detail::FloatMode mode(false);
      detail::MapOperand operands[leaves];
      const detail::Threads threads(this->size() * ops * detail::work_per_element);
      detail::run_map(bind(operands), {.maps = {}, .result = to}, this->size(), threads);
    }
  }

  Expression held() const { return *this; }

  bool borrows(detail::Span memory) const {
    bool found = false;
    for_each_leaf([&](const auto& leaf) { found = found || detail::borrows(leaf, memory); });
    return found;
  }

  template <class Visit>
  void for_each_leaf(const Visit& visit) const {
    boost::hana::unpack(operands_, [&](const auto&... operand) { (detail::for_each_leaf_of(operand, visit), ...); });
  }

  /// The whole tree as a formula of its leaves.
  template <class V, class... More>
  static V value(V first, More... more) {
    const V values[]{first, more...};
    return value_from<0>(values);
  }

  template <int First, class V>
  static V value_from(const V* values) {
    return [&]<std::size_t... I>(std::index_sequence<I...>) {
      return static_cast<V>(Op::value(detail::value_of<Operands, First + leaves_before(I)>(values)...));
    }(std::index_sequence_for<Operands...>{});
  }

  /// Whether every leaf is a scalar, or a contiguous array of shape `Result`.
  template <class Result>
  static constexpr bool is_flat = ([] {
    if constexpr (detail::Lazy<Operands>) {
      return Operands::template is_flat<Result>;
    } else {
      return Contiguous<Operands> && (Operands::rank == 0 || std::same_as<shape_of<Operands>, Result>);
    }
  }() && ...);

 private:
  static constexpr Index most_inline = 1024;
  static constexpr bool is_small_and_flat =
      Floating<T> && S::is_static && S::extents.size() <= most_inline && is_flat<S>;

  static constexpr int leaves_before(std::size_t operand) {
    constexpr int counts[]{detail::leaf_count<Operands>...};
    int total = 0;
    for (std::size_t i = 0; i < operand; ++i) total += counts[i];
    return total;
  }

  /// Setting up the general loop would take longer than a small array's arithmetic.
  void write_inline(T* to) const {
    using V = detail::simd::Vector<T>;
    const Index size = S::is_static ? S::extents.size() : this->size();
    for (Index i = 0; i < size; i += V::width) {
      V values[leaves];
      V* next = values;
      for_each_leaf(
          [&](const auto& leaf) { *next++ = leaf.rank == 0 ? V(*leaf.data()) : V::load(leaf.data() + i, size - i); });
      value_from<0>(values).store(to + i, size - i);
    }
  }

  [[gnu::cold, gnu::noinline]] void write_without_traps(T* to) const {
    const detail::FloatMode mode(false);
    write_to(to);
  }

  detail::Map bind(detail::MapOperand* operands) const {
    const Extents result = this->extents();
    detail::MapOperand* next = operands;
    for_each_leaf([&]<class Leaf>(const Leaf& leaf) {
      if constexpr (Contiguous<Leaf>) {
        *next++ = detail::buffer_of(leaf).broadcast_to(result);
      } else {
        *next++ = leaf.broadcast_to(result);
      }
    });
    constexpr auto loop = []<std::size_t... I>(std::index_sequence<I...>) {
      return detail::map_loop<Expression, T, detail::Repeated<T, I>...>;
    }(std::make_index_sequence<leaves>{});
    return {loop, operands, leaves, sizeof(T)};
  }

  T element(Index position) const {
    detail::MapOperand operands[leaves];
    const detail::Map map = bind(operands);
    for (detail::MapOperand& operand : operands) {
      operand = {static_cast<T*>(operand.data) + operand.walk.offset(position), sizeof(T), {}};
    }
    const detail::FloatMode mode(false);
    T result[detail::map_lanes];
    map.run(result, {0, 1});
    return result[0];
  }

  boost::hana::basic_tuple<Operands...> operands_;
};

}  // namespace tenon
