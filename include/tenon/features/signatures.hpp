/// Signatures in bulk. Each function takes none (`std::nullopt`, or an empty optional), one, or a map of them.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <tenon/features/any_placeholder.hpp>
#include <tenon/plan/function.hpp>

namespace tenon {
namespace detail {

template <class X>
inline constexpr bool is_optional = false;
template <class X>
inline constexpr bool is_optional<std::optional<X>> = true;

template <class S>
concept KeyedMap = TypedMap<S> || RuntimeMap<S>;

/// Calls `visit(key, member)` in visiting order.
template <KeyedMap S, class Visit>
void for_each_member(const S& map, const Visit& visit) {
  if constexpr (RuntimeMap<S>) {
    for (const auto* item : sorted_items(map)) visit(std::string_view(item->first), item->second);
  } else {
    [&]<std::size_t... I>(std::index_sequence<I...>) {
      (visit(Members<S>::keys[visiting_order<S>[I]], Members<S>::template at<visiting_order<S>[I]>(map)), ...);
    }(std::make_index_sequence<Members<S>::count>{});
  }
}

/// Calls `visit(name, leaf)` in visiting order. A leaf's name is its key in the innermost map.
template <class S, class Visit>
void for_each_named(const S& structure, std::string_view name, const Visit& visit) {
  if constexpr (KeyedMap<S>) {
    for_each_member(structure, [&](std::string_view key, const auto& member) { for_each_named(member, key, visit); });
  } else {
    for_each_leaf(structure, [&](const auto& leaf) { visit(name, leaf); });
  }
}

/// `function(x)`, where none stays none.
template <class X, class Function>
auto unless_none(const X& x, const Function& function) {
  if constexpr (std::same_as<X, std::nullopt_t>) {
    return std::nullopt;
  } else if constexpr (is_optional<X>) {
    return x ? std::optional(function(*x)) : std::nullopt;
  } else {
    return function(x);
  }
}

struct SignatureOf {
  template <TensorLike X>
  auto operator()(const X& x) const {
    if constexpr (requires { typename X::value_type; }) {
      return TensorSignature(x);
    } else {
      return AnySignature(x);
    }
  }

  template <class T, class S>
  S::template Typed<TensorSignature, T> operator()(Port<T, S>) const {
    return {};
  }

  template <class Value>
  decltype(TensorSignature(std::declval<Value>())) operator()(CompositePort<Value>) const {
    return {};
  }
};

template <class... Ports>
auto signatures_of_ports(const boost::hana::basic_tuple<Ports...>& ports) {
  return boost::hana::unpack(ports, [](const Ports&... each) {
    if constexpr (sizeof...(Ports) == 1) {
      return map_structure(SignatureOf{}, each...);
    } else {
      return std::make_tuple(map_structure(SignatureOf{}, each)...);
    }
  });
}

}  // namespace detail

template <class Tensors>
auto create_signatures(const Tensors& tensors) {
  return detail::unless_none(tensors, [](const auto& all) { return map_structure(detail::SignatureOf{}, all); });
}

/// Each placeholder is named by its key.
template <class Signatures>
auto create_placeholders_from_signatures(const Signatures& signatures, const Graph& graph = get_default_graph()) {
  return detail::unless_none(signatures, [&](const auto& all) {
    std::vector<std::string_view> names;
    detail::for_each_named(all, {}, [&](std::string_view name, const auto&) { names.push_back(name); });
    auto name = names.begin();
    return map_structure([&](const auto& signature) { return signature.get_placeholder(*name++, graph); }, all);
  });
}

/// Whether each signature has a compatible tensor. Tensors that no signature names are ignored.
template <class Tensors, class Signatures>
bool tensors_compatible(const Tensors& tensors, const Signatures& signatures) {
  using namespace detail;
  if constexpr (is_optional<Tensors>) {
    return tensors ? tensors_compatible(*tensors, signatures) : tensors_compatible(std::nullopt, signatures);
  } else if constexpr (is_optional<Signatures>) {
    return signatures ? tensors_compatible(tensors, *signatures) : tensors_compatible(tensors, std::nullopt);
  } else if constexpr (std::same_as<Tensors, std::nullopt_t> || std::same_as<Signatures, std::nullopt_t>) {
    return std::same_as<Tensors, Signatures>;
  } else if constexpr (KeyedMap<Tensors> != KeyedMap<Signatures>) {
    return false;
  } else if constexpr (KeyedMap<Signatures>) {
    Index unmatched = 0;
    for_each_member(signatures, [&](std::string_view wanted, const auto& signature) {
      ++unmatched;
      for_each_member(tensors, [&](std::string_view key, const auto& tensor) {
        if (key == wanted && tensors_compatible(tensor, signature)) --unmatched;
      });
    });
    return unmatched == 0;
  } else {
    return signatures.is_compatible_with(tensors);
  }
}

/// What a compiled function takes, in the structure of its one input, or as a tuple for several.
template <class In, class Out>
auto input_signatures(const Function<In, Out>& function) {
  return detail::signatures_of_ports(function.input_ports());
}

template <class In, class Out>
auto output_signatures(const Function<In, Out>& function) {
  return detail::signatures_of_ports(function.output_ports());
}

}  // namespace tenon
