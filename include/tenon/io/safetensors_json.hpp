/// Reads the JSON of a safetensors header or index, and keeps only what the format gives a meaning to.
///
/// Uses the SAX interface, because `nlohmann::json` discards duplicate keys, and its destructor allocates, which
/// terminates the program when memory is exhausted.
#pragma once

#include <cstdint>
#include <map>
#include <nlohmann/json.hpp>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include <tenon/io/source.hpp>

namespace tenon::detail::safetensors {

/// A tensor's dtype, shape or range, or an item of the metadata.
struct JsonField {
  std::optional<std::string> text;
  bool is_list = false;
  std::vector<Index> sizes;  ///< the list's first `max_rank + 1` items; negative for one that is no size
};

/// A tensor, or the metadata.
struct JsonItem {
  bool is_null = false;
  bool is_object = false;
  std::map<std::string, JsonField> fields;
};

using JsonItems = std::map<std::string, JsonItem>;

class JsonReader final : public nlohmann::json::json_sax_t {
 public:
  /// `subject` names the text in error messages.
  static JsonItems read(const Source& source, const std::string& text, const char* subject) {
    JsonReader reader(source, subject);
    nlohmann::json::sax_parse(text, static_cast<nlohmann::json::json_sax_t*>(&reader));
    return std::move(reader.items_);
  }

 private:
  /// How many objects and lists are open around a value.
  enum Depth : std::size_t { document, item, field, element, deepest = 32 };

  JsonReader(const Source& source, const char* subject) : source_(source), subject_(subject) {}

  bool boolean(bool) override { return value(); }
  bool number_integer(number_integer_t) override { return value(); }
  bool number_float(number_float_t, const string_t&) override { return value(); }
  bool binary(binary_t&) override { return value(); }

  bool number_unsigned(number_unsigned_t number) override {
    return value(std::in_range<Index>(number) ? static_cast<Index>(number) : -1);
  }

  bool null() override {
    if (is_at(item)) item_->is_null = true;
    return value();
  }

  bool string(string_t& text) override {
    if (is_at(field)) field_->text = text;
    return value();
  }

  bool start_object(std::size_t) override {
    if (is_at(item)) item_->is_object = true;
    if (!is_at(document)) value();
    return open();
  }

  bool start_array(std::size_t) override {
    if (is_at(field)) field_->is_list = true;
    return value() && open();
  }

  bool end_array() override { return end_object(); }

  bool end_object() override {
    keys_.pop_back();
    return true;
  }

  bool key(string_t& name) override {
    if (!keys_.back().insert(name).second) source_.refuse({subject_, " has the name \"", name, "\" twice"});
    if (keys_.size() == item) {
      item_ = &items_[name];
      field_ = nullptr;
    }
    if (keys_.size() == field) field_ = &item_->fields[name];
    return true;
  }

  bool parse_error(std::size_t position, const std::string&, const nlohmann::json::exception&) override {
    source_.refuse({subject_, " is not valid JSON, at character ", position});
  }

  /// An item that is a list has no fields.
  bool is_at(Depth depth) const { return keys_.size() == depth && (depth < field || field_); }

  bool value(Index size = -1) {
    if (is_at(document)) source_.refuse({subject_, " is not a JSON object"});
    if (is_at(element) && std::ssize(field_->sizes) <= max_rank) field_->sizes.push_back(size);
    return true;
  }

  bool open() {
    if (keys_.size() == deepest) source_.refuse({subject_, " is nested too deeply"});
    keys_.emplace_back();
    return true;
  }

  const Source& source_;
  const char* subject_;
  std::vector<std::set<std::string>> keys_;  ///< of each open object or list
  JsonItems items_;
  JsonItem* item_ = nullptr;
  JsonField* field_ = nullptr;
};

}  // namespace tenon::detail::safetensors
