/// `embedding_bag<Vocabulary, Width>(name)`: sparse integers -> [batch, Width], the mean or the sum of the rows of `W`
/// [Vocabulary, Width] that each example lists. An index outside the vocabulary throws.
#pragma once

#include <tenon/features/bag.hpp>
#include <tenon/layers/embedding.hpp>

namespace tenon {
namespace detail {

template <class X>
constexpr auto check_bags() {
  if constexpr (Poisoned<X>) {
    return Poison{};
  } else if constexpr (!Sparse<X>) {
    return make_compile_error<Diagnostic("embedding_bag", "needs a sparse tensor; a dense one takes embedding"), X>();
  } else if constexpr (!Integer<dtype_of<X>>) {
    return make_compile_error<Diagnostic("embedding_bag", "indices must be integers; strings take hash_buckets",
                                         dtype<dtype_of<X>>)>();
  } else {
    return Ok{};
  }
}

}  // namespace detail

template <auto Vocabulary, auto Width, Bag Join, class T>
struct EmbeddingBagLayer : detail::WithVariables, detail::TakesFeatures {
  using WithVariables::WithVariables;
  static constexpr std::string_view kind = "embedding_bag";

  template <class X>
  auto operator()(const X& x) const {
    using namespace detail;
    using Check = decltype(find_first_error(check_bags<X>(), check_table_sizes<"embedding_bag", Vocabulary, Width>()));
    if constexpr (Poisoned<Check>) {
      return Check{};
    } else {
      get_default_graph().data().require_own(kind, *x.part(0));
      return sum_bags<false>(x, weights<T, Vocabulary, Width>("W"), Join);
    }
  }
};

template <auto Vocabulary, auto Width, Bag Join = Bag::mean, Floating T = float>
Layer<EmbeddingBagLayer<Vocabulary, Width, Join, T>> embedding_bag(std::string_view name,
                                                                   const Options& options = detail::no_options()) {
  return {std::string(name), EmbeddingBagLayer<Vocabulary, Width, Join, T>(options)};
}

template <auto Vocabulary, auto Width, Bag Join = Bag::mean, Floating T = float>
auto embedding_bag() {
  return detail::checked(detail::unnamed<"embedding_bag", Vocabulary>());
}

/// The op: `table` is [vocabulary, width].
template <Bag Join = Bag::mean, class X, Operand Table>
auto embedding_bag(const X& indices, const Table& table) {
  using namespace detail;
  using Check = decltype(find_first_error(check_bags<X>(), check_table<"embedding_bag", Table>()));
  if constexpr (Poisoned<Check>) {
    return checked(Check{});
  } else {
    return sum_bags<false>(indices, table, Join);
  }
}

}  // namespace tenon
