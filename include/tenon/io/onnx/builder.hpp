/// Adds operations and constants to an ONNX model, under names that are unique and say where they came from.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <tenon/core/format.hpp>
#include <tenon/core/shared_object.hpp>
#include <tenon/io/example_format.hpp>
#include <tenon/io/onnx/model.hpp>

namespace tenon::detail::onnx {

inline void require_utf8(std::string_view name) {
  if (!is_utf8(name)) fail({"export_onnx: the name \"", printable(name), "\" is not valid UTF-8"});
}

class Builder {
 public:
  /// What is added from here on is called `<stem>/<type>`.
  void set_stem(std::string_view stem) { stem_ = stem; }

  /// Keeps a name for an input or an output. False if it is taken.
  bool reserve(const Name& name) {
    require_utf8(name);
    return uses_.emplace(name, 1).second;
  }

  Name add(std::string_view type, std::vector<Name> inputs, Settings settings = {}) {
    return add_several(type, 1, std::move(inputs), std::move(settings)).front();
  }

  std::vector<Name> add_several(std::string_view type, int count, std::vector<Name> inputs, Settings settings = {}) {
    std::vector<Name> outputs;
    for (int i = 0; i < count; ++i) outputs.push_back(fresh(within_stem(type)));
    model_.operations.push_back({std::string(type), std::move(inputs), outputs, std::move(settings)});
    return outputs;
  }

  /// Without an `owner`, the values must last until the model is encoded.
  Name initializer(const std::string& name, const Buffer& values, std::shared_ptr<const Bytes> owner = nullptr) {
    model_.initializers.push_back({fresh(name), values, std::move(owner)});
    return model_.initializers.back().name;
  }

  Name integers(const Integers& values) {
    const std::vector<std::int64_t> wide(values.begin(), values.end());
    return copy_of(wide.data(), {std::ssize(wide)}, dtype<std::int64_t>);
  }

  template <class T>
  Name typed_scalar(T value) {
    return copy_of(&value, {}, dtype<T>);
  }

  Name scalar(Dtype type, double number) {
    return with_element_type(type, [&]<class T>(T) { return typed_scalar(static_cast<T>(number)); });
  }

  Name integer(Index number) { return typed_scalar<std::int64_t>(number); }

  Name cast(const Name& x, Dtype type) { return add("Cast", {x}, {{"to", type_code(type)}}); }
  Name transpose(const Name& x, const Integers& order) { return add("Transpose", {x}, {{"perm", order}}); }
  Name unsqueeze(const Name& x, const Integers& axes) { return add("Unsqueeze", {x, integers(axes)}); }
  Name squeeze(const Name& x, const Integers& axes) { return add("Squeeze", {x, integers(axes)}); }
  Name concat(std::vector<Name> parts, Index axis) { return add("Concat", std::move(parts), {{"axis", axis}}); }

  /// Pads consecutive axes from `first_axis`, by vectors of `axis_count` sizes. An empty `value` means 0. `Pad`'s own
  /// `axes` operand is avoided, because ONNX Runtime ignores it when it moves a `Transpose` past the node.
  Name pad(const Name& x, Index rank, Index first_axis, Index axis_count, const Name& before, const Name& after,
           const Name& value = "") {
    const Name leading = integers(Integers(first_axis, 0));
    const Name trailing = integers(Integers(rank - first_axis - axis_count, 0));
    return add("Pad", {x, concat({leading, before, trailing, leading, after, trailing}, 0), value});
  }

  /// Into `count` equal parts.
  std::vector<Name> split(const Name& x, int count, Index axis) {
    return add_several("Split", count, {x}, {{"axis", axis}, {"num_outputs", Index{count}}});
  }

  const std::vector<Operation>& get_operations() const { return model_.operations; }

  void add_input(const Port& port) { model_.inputs.push_back(port); }

  void add_output(const Port& port, const Name& value) {
    model_.operations.push_back({"Identity", {value}, {port.name}, {}});
    model_.outputs.push_back(port);
  }

  /// The model, less whatever no output needs. So a rule may reach past its operand, and leave it unused.
  Model finish() {
    std::set<Name> needed;
    for (const Port& port : model_.outputs) needed.insert(port.name);
    const auto is_needed = [&](const Name& name) { return needed.contains(name); };
    const auto is_live = [&](const Operation& operation) {
      return std::any_of(operation.outputs.begin(), operation.outputs.end(), is_needed);
    };
    for (auto operation = model_.operations.rbegin(); operation != model_.operations.rend(); ++operation) {
      if (is_live(*operation)) needed.insert(operation->inputs.begin(), operation->inputs.end());
    }
    std::erase_if(model_.operations, [&](const Operation& operation) { return !is_live(operation); });
    std::erase_if(model_.initializers, [&](const Initializer& values) { return !is_needed(values.name); });
    return std::move(model_);
  }

 private:
  std::string within_stem(std::string_view name) const { return join({stem_, stem_.empty() ? "" : "/", name}); }

  Name fresh(const std::string& requested) {
    Name name = requested;
    while (!reserve(name)) name = join({requested, "_", uses_[requested]++});
    return name;
  }

  Name copy_of(const void* data, const Extents& shape, Dtype type) {
    const auto bytes = make_shared_object<const Bytes>(data, shape.size() * type.bytes);
    return initializer(within_stem("Constant"), {bytes->data(), shape, type}, bytes);
  }

  Model model_;
  std::string stem_;
  std::map<Name, int> uses_;
};

}  // namespace tenon::detail::onnx
