/// A map with run-time keys that keeps the order they were added in.
#pragma once

#include <cstddef>
#include <functional>
#include <initializer_list>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <tenon/core/error.hpp>

namespace tenon {

template <class Value>
class OrderedDict {
 public:
  using key_type = std::string;
  using mapped_type = Value;
  using value_type = std::pair<std::string, Value>;

  OrderedDict() = default;
  OrderedDict(std::initializer_list<value_type> items) {
    for (const auto& [key, value] : items) emplace(key, value);
  }

  /// A repeated key is an error.
  void emplace(const std::string& key, Value value) {
    if (contains(key)) detail::fail({"OrderedDict: a key is repeated: ", key});
    items_.emplace_back(key, std::move(value));
    positions_.emplace(key, items_.size() - 1);
  }

  bool contains(std::string_view key) const { return positions_.contains(key); }
  const Value& at(std::string_view key) const { return items_[position_of(key)].second; }
  Value& at(std::string_view key) { return items_[position_of(key)].second; }

  std::size_t size() const { return items_.size(); }
  bool empty() const { return items_.empty(); }
  auto begin() const { return items_.begin(); }
  auto end() const { return items_.end(); }

 private:
  std::size_t position_of(std::string_view key) const {
    const auto found = positions_.find(key);
    if (found == positions_.end()) detail::fail({"OrderedDict: no such key: ", key});
    return found->second;
  }

  std::vector<value_type> items_;
  std::map<std::string, std::size_t, std::less<>> positions_;
};

}  // namespace tenon
