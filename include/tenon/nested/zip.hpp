/// Walks two nested structures together, checking that they are alike.
///
/// What the types decide is a `CompileError` in the result's type; the rest throws, and gives the path.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include <tenon/nested/containers.hpp>

namespace tenon::detail {

/// Where a member is. It lives on the stack, so walking allocates nothing.
struct Path {
  const Path* parent = nullptr;
  std::string_view key{};
  Index position = -1;

  /// `["weights"][2]`
  [[gnu::cold]] std::string text() const {
    if (!parent) return "the top";
    const std::string before = parent->parent ? parent->text() : "";
    return position < 0 ? join({before, "[\"", key, "\"]"}) : join({before, "[", position, "]"});
  }
};

template <class S>
constexpr std::string_view kind_of_container = Leaf<S>         ? "a leaf"
                                               : List<S>       ? "a list"
                                               : TypedTuple<S> ? "a tuple"
                                                               : "a map";

/// Whether a map on the second side may have keys that its partner lacks.
enum class ExtraKeys : bool { refused, ignored };

template <Text Name, ExtraKeys Extra, class Visit>
struct Zipper {
  /// Takes two leaves and their path, and returns `Ok` or a `CompileError`.
  const Visit& visit;

  template <class X, class Y>
  auto operator()(X& x, Y& y, const Path& path) const {
    using A = std::remove_const_t<X>;
    using B = std::remove_const_t<Y>;
    if constexpr (Poisoned<A> || Poisoned<B>) {
      return Poison{};
    } else if constexpr (kind_of_container<A> != kind_of_container<B>) {
      return make_compile_error<Diagnostic(Name.view(), "structures differ", kind_of_container<A>,
                                           kind_of_container<B>)>();
    } else if constexpr (Leaf<A>) {
      return visit(x, y, path);
    } else if constexpr (List<A>) {
      return lists(x, y, path);
    } else if constexpr (RuntimeMap<A> && RuntimeMap<B>) {
      return runtime_maps(x, y, path);
    } else if constexpr (RuntimeMap<A> && Extra == ExtraKeys::ignored) {
      return chosen_members(x, y, path, std::make_index_sequence<Members<B>::count>{});
    } else {
      using Typed = std::conditional_t<TypedContainer<A>, A, B>;
      return typed<Typed>(x, y, path, std::make_index_sequence<Members<Typed>::count>{});
    }
  }

 private:
  template <class X, class Y>
  auto lists(X& x, Y& y, const Path& path) const {
    require_sizes(x.size(), y.size(), path);
    Index position = 0;
    auto other = y.begin();
    for (auto&& item : x) {
      auto&& partner = *other++;
      (*this)(item, partner, Path{&path, {}, position++});
    }
    return decltype((*this)(std::declval<decltype(*x.begin())&>(), std::declval<decltype(*y.begin())&>(), path)){};
  }

  template <class X, class Y>
  auto runtime_maps(X& x, Y& y, const Path& path) const {
    if constexpr (Extra == ExtraKeys::refused) {
      for (const auto& item : y) require_key(x, item.first, path);
    }
    for (const auto& item : x) require_key(y, item.first, path);
    for (const auto& item : x) (*this)(x.at(item.first), y.at(item.first), Path{&path, item.first});
    return decltype((*this)(x.at({}), y.at({}), path)){};
  }

  /// Visits the members of a typed map that a map with run-time keys names.
  template <class X, class Y, std::size_t... I>
  auto chosen_members(X& x, Y& y, const Path& path, std::index_sequence<I...>) const {
    using B = std::remove_const_t<Y>;
    for (const auto& item : x) {
      if (position_of(Members<B>::keys, item.first) == sizeof...(I)) refuse_key(item.first, path);
    }
    ((x.contains(std::string(Members<B>::keys[I])) ? void(pair<B, I>(x, y, path)) : void()), ...);
    return find_first_error(decltype(pair<B, I>(x, y, path)){}...);
  }

  template <class Typed, class X, class Y, std::size_t... I>
  auto typed(X& x, Y& y, const Path& path, std::index_sequence<I...>) const {
    using A = std::remove_const_t<X>;
    using B = std::remove_const_t<Y>;
    if constexpr (Poisoned<decltype(check_members<A, B>())>) {
      return check_members<A, B>();
    } else {
      if constexpr (RuntimeMap<A>) require_keys<Typed>(x, path);
      if constexpr (RuntimeMap<B>) require_keys<Typed>(y, path);
      (pair<Typed, visiting_order<Typed>[I]>(x, y, path), ...);
      return find_first_error(decltype(pair<Typed, I>(x, y, path)){}...);
    }
  }

  template <class A, class B>
  static constexpr auto check_members() {
    if constexpr (TypedTuple<A>) {
      if constexpr (Members<A>::count != Members<B>::count) {
        return make_compile_error<Diagnostic(Name.view(), "lengths differ", Index{Members<A>::count},
                                             Index{Members<B>::count})>();
      } else {
        return Ok{};
      }
    } else if constexpr (TypedMap<A> && TypedMap<B>) {
      constexpr auto& a = Members<A>::keys;
      constexpr auto& b = Members<B>::keys;
      constexpr auto is_in_b = [](std::string_view key) {
        return position_of(Members<B>::keys, key) < Members<B>::count;
      };
      if constexpr (!std::all_of(a.begin(), a.end(), is_in_b) ||
                    (Extra == ExtraKeys::refused && a.size() != b.size())) {
        return make_compile_error<Diagnostic(Name.view(), "keys differ", describe(a).view(), describe(b).view())>();
      } else {
        return Ok{};
      }
    } else {
      return Ok{};
    }
  }

  /// Visits member `I` of the `Typed` one with its partner.
  template <class Typed, std::size_t I>
  auto pair(auto& x, auto& y, const Path& path) const {
    if constexpr (TypedMap<Typed>) {
      return (*this)(member<Typed, I>(x), member<Typed, I>(y), Path{&path, Members<Typed>::keys[I]});
    } else {
      return (*this)(member<Typed, I>(x), member<Typed, I>(y), Path{&path, {}, I});
    }
  }

  template <class Typed, std::size_t I, class X>
  static auto& member(X& container) {
    using S = std::remove_const_t<X>;
    if constexpr (RuntimeMap<S>) {
      return container.at(std::string(Members<Typed>::keys[I]));
    } else if constexpr (TypedMap<S>) {
      return Members<S>::template at<position_of(Members<S>::keys, Members<Typed>::keys[I])>(container);
    } else {
      return Members<S>::template at<I>(container);
    }
  }

  template <class Typed>
  static void require_keys(const auto& map, const Path& path) {
    for (const std::string_view key : Members<Typed>::keys) require_key(map, std::string(key), path);
    if (Extra == ExtraKeys::refused) require_sizes(Members<Typed>::count, map.size(), path);
  }

  static void require_key(const auto& map, const std::string& key, const Path& path) {
    if (!map.contains(key)) refuse_key(key, path);
  }

  [[noreturn]] static void refuse_key(const std::string& key, const Path& path) {
    fail({Name.view(), ": keys differ at ", path.text(), ": only one side has \"", key, "\""});
  }

  static void require_sizes(std::size_t a, std::size_t b, const Path& path) {
    if (a != b) fail({Name.view(), ": lengths differ at ", path.text(), ": ", a, " and ", b});
  }
};

/// Calls `visit(x's leaf, y's leaf, path)` for each pair. `Name` opens the errors.
template <Text Name, ExtraKeys Extra = ExtraKeys::refused, class X, class Y, class Visit>
auto zip(X& x, Y& y, const Visit& visit) {
  return Zipper<Name, Extra, Visit>{visit}(x, y, Path{});
}

}  // namespace tenon::detail
