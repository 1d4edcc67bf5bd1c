/// `embedding<Vocabulary, Width>(name)`: integers [...] -> [..., Width], with the variable `W` [Vocabulary, Width].
///
/// A named `Vocabulary` takes its size from `Options::sizes`. An index outside the vocabulary throws.
#pragma once

#include <tenon/layers/chain.hpp>
#include <tenon/ops/gather.hpp>

namespace tenon {
namespace detail {

template <Text Name, auto Vocabulary, auto Width>
constexpr auto check_table_sizes() {
  constexpr Dim rows = to_dim(Vocabulary);
  constexpr Dim width = to_dim(Width);
  if constexpr (rows.is_below(1) || width.is_below(1) || !can_size_weights(rows) || !can_size_weights(width)) {
    return make_compile_error<Diagnostic(Name.view(), "needs fixed sizes, 1 or more", Dims{rows, width})>();
  } else {
    return Ok{};
  }
}

}  // namespace detail

template <auto Vocabulary, auto Width, class T>
struct EmbeddingLayer : detail::WithVariables {
  using WithVariables::WithVariables;
  static constexpr std::string_view kind = "embedding";

  template <class Input>
  static constexpr Dim parameters = detail::to_dim(Vocabulary) * detail::to_dim(Width);

  template <class X>
  auto operator()(const X& x) const {
    using namespace detail;
    using Check = decltype(check_table_sizes<"embedding", Vocabulary, Width>());
    if constexpr (Poisoned<Check>) {
      return Check{};
    } else {
      return apply<Gathering<true>{}>(weights<T, Vocabulary, Width>("W"), x);
    }
  }
};

template <auto Vocabulary, auto Width, Floating T = float>
Layer<EmbeddingLayer<Vocabulary, Width, T>> embedding(std::string_view name,
                                                      const Options& options = detail::no_options()) {
  return {std::string(name), EmbeddingLayer<Vocabulary, Width, T>(options)};
}

template <auto Vocabulary, auto Width, Floating T = float>
auto embedding() {
  return detail::checked(detail::unnamed<"embedding", Vocabulary>());
}

}  // namespace tenon
