/// `SparseTensor<T>` and `StringTensor<dims...>`: the values of a graph that `SparseArray` and `StringArray` hold.
///
/// The number of entries or bytes differs from one tensor to the next, so each gets a named dim of its own.
#pragma once

#include <string>
#include <string_view>

#include <tenon/features/sparse_array.hpp>
#include <tenon/graph/composite.hpp>
#include <tenon/graph/placeholder.hpp>
#include <tenon/layers/chain.hpp>

namespace tenon {

template <class T>
struct SparseTensor : detail::CompositeOf<SparseArray<T>> {
  using value_type = T;
};

template <auto... D>
struct StringTensor : detail::CompositeOf<StringArray<D...>> {
  using value_type = std::string;
  using shape_type = Shape<D...>;
  static constexpr int rank = sizeof...(D);
};

/// A `SparseArray` or a `SparseTensor`.
template <class X>
concept Sparse = std::same_as<X, SparseArray<dtype_of<X>>> || std::same_as<X, SparseTensor<dtype_of<X>>>;

/// A sparse or a string array or tensor.
template <class X>
concept SparseOrStrings = Sparse<X> || detail::is_string_array<X> || detail::Composite<X>;

namespace detail {

template <class, auto... D>
using StringTensorOf = StringTensor<D...>;

/// Adds the placeholders `<name>/<part>`.
class PartMaker {
 public:
  PartMaker(const Graph& graph, std::string_view name) : graph_(graph), name_(name) {}

  template <class T>
  AnyTensor add(std::string_view part, const Dims& dims) const {
    return AnyTensor(add_placeholder(graph_, dtype<T>, dims, name_, join({"/", part}), ""));
  }

  Dim fresh_dim(std::string_view stem) const { return Dim::named(join({stem, graph_.data().nodes.size()})); }

  void add_strings(AnyTensor* parts, const Dims& dims) const {
    parts[0] = add<std::int64_t>("ends", dims);
    parts[1] = add<std::uint8_t>("bytes", {fresh_dim(bytes_stem)});
  }

 private:
  const Graph& graph_;
  std::string_view name_;
};

}  // namespace detail

template <ElementOrString T>
SparseTensor<T> sparse_placeholder(std::string_view name = {}, const Graph& graph = get_default_graph()) {
  using namespace detail;
  const PartMaker maker(graph, name);
  const Dims listed{maker.fresh_dim(entries_stem)};
  SparseTensor<T> tensor;
  tensor.parts[row_ends_part] = maker.add<std::int64_t>("rows", {batch});
  tensor.parts[columns_part] = maker.add<std::int64_t>("columns", listed);
  tensor.parts[width_part] = maker.add<std::int64_t>("width", {});
  if constexpr (Element<T>) {
    tensor.parts[values_part] = maker.add<T>("values", listed);
  } else {
    maker.add_strings(&tensor.parts[values_part], listed);
  }
  return tensor;
}

template <auto... D>
auto string_placeholder(std::string_view name = {}, const Graph& graph = get_default_graph()) {
  typename Shape<D...>::template Typed<detail::StringTensorOf, std::string> tensor;
  detail::PartMaker(graph, name).add_strings(tensor.parts.data(), Shape<D...>::dims);
  return tensor;
}

namespace detail {

/// The base of the layers whose input may be sparse, or strings.
struct TakesFeatures {};

template <class X, class Body>
auto pass_through(const X& x, const Layer<Body>& layer) {
  if constexpr (LibraryBody<Body> && !std::is_base_of_v<TakesFeatures, Body>) {
    return make_compile_error<Diagnostic(Body::kind,
                                         "needs dense numbers; first use to_dense, hash_buckets or embedding_bag")>();
  } else if constexpr (std::is_base_of_v<WithVariables, Body> && !Composite<X>) {
    return make_compile_error<Diagnostic(
        Body::kind, "a layer with variables needs a tensor; give arrays to the op, with its weights")>();
  } else {
    const LayerScope scope = open_layer(layer, x);
    return layer.body(x);
  }
}

template <std::size_t Next, class X, class... Layers>
auto pass_along(const X& x, const Chain<Layers...>& chain) {
  if constexpr (Next == sizeof...(Layers)) {
    return x;
  } else if constexpr (const auto& step = boost::hana::at_c<Next>(chain.layers); Operand<X>) {
    return pass_along<Next + 1>(tenon::operator| <false>(x, step), chain);
  } else if constexpr (is_layer<std::remove_cvref_t<decltype(step)>>) {
    return pass_along<Next + 1>(pass_through(x, step), chain);
  } else {
    return pass_along<Next + 1>(step(x), chain);
  }
}

}  // namespace detail

template <SparseOrStrings X, class Body>
auto operator|(const X& x, const Layer<Body>& layer) {
  return detail::checked(detail::pass_through(x, layer));
}

template <SparseOrStrings X, class... Layers>
auto operator|(const X& x, const Chain<Layers...>& chain) {
  return detail::checked(detail::pass_along<0>(x, chain));
}

}  // namespace tenon
