/// `summary(tensors)`: the layers behind them in inference, with their shapes, parameters, FLOPs and memory.
#pragma once

#include <algorithm>
#include <array>
#include <iosfwd>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include <tenon/core/format.hpp>
#include <tenon/graph/composite.hpp>
#include <tenon/inspect/outline.hpp>
#include <tenon/variables/options.hpp>

namespace tenon {

struct LayerSummary {
  std::string name;
  std::string kind;
  Dims shape;
  Index parameters = 0;  ///< trainable or not; a shared variable counts where it is first used
  Index flops = 0;       ///< two for each multiply-add of a product, by the direct method
  Index output_bytes = 0;
};

struct Summary {
  std::vector<LayerSummary> layers;
  Index parameters = 0;
  Index trainable_parameters = 0;
  Index parameter_bytes = 0;
  Index flops = 0;
  Index output_bytes = 0;
  std::string sizes;  ///< those that the FLOPs and the memory are for: `batch = 1`

  [[gnu::cold]] std::string text() const {
    using namespace detail;
    std::vector<Row> rows{{"Layer", "Kind", "Output", "Parameters", "FLOPs", "Memory"}};
    const auto count = [](Index number) { return number == 0 ? "" : with_commas(number); };
    for (const LayerSummary& layer : layers) {
      rows.push_back({printable(layer.name), layer.kind, join({layer.shape}), count(layer.parameters),
                      count(layer.flops), bytes_text(layer.output_bytes)});
    }
    rows.push_back({"Total", "", "", with_commas(parameters), with_commas(flops), bytes_text(output_bytes)});
    return join({table(rows), with_commas(trainable_parameters), " parameters are trainable; all take ",
                 bytes_text(parameter_bytes), ".\n", sizes.empty() ? "" : "FLOPs and memory are for ", sizes,
                 sizes.empty() ? "" : ".\n"});
  }

  friend std::ostream& operator<<(std::ostream& stream, const Summary& summary) { return stream << summary.text(); }

 private:
  using Row = std::array<std::string, 6>;
  static constexpr std::size_t text_columns = 3;  // the others are numbers, and align to the right

  static std::string bytes_text(Index bytes) {
    if (bytes < 1024) return detail::join({bytes, " B"});
    auto size = static_cast<double>(bytes) / 1024;
    const char* unit = "KMGT";
    for (; size >= 1024 && unit[1] != '\0'; ++unit) size /= 1024;
    return detail::join({detail::formatted("%.1f ", size), std::string_view(unit, 1), "iB"});
  }

  static Index characters(const std::string& cell) {
    return std::ssize(cell) - std::ranges::count_if(cell, detail::continues_character);
  }

  [[gnu::cold]] static std::string table(const std::vector<Row>& rows) {
    std::array<Index, std::tuple_size_v<Row>> widths{};
    for (const Row& row : rows) {
      for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], characters(row[i]));
    }
    std::string text;
    for (const Row& row : rows) {
      for (std::size_t i = 0; i < row.size(); ++i) {
        const std::string padding(widths[i] - characters(row[i]), ' ');
        text += i < text_columns ? row[i] + padding : padding + row[i];
        text += i + 1 < row.size() ? "  " : "\n";
      }
    }
    return text;
  }
};

namespace detail {

[[gnu::cold]] inline Index flops_of(const Node& node, const Sizes& sizes) {
  std::vector<Buffer> operands;
  for (const Node* input : node.inputs)
    operands.push_back({nullptr, sizes.resolve(input->dims, input->name), input->dtype});
  const Call call{.inputs = operands, .result = {nullptr, sizes.resolve(node.dims, node.name), node.dtype}};
  return 2 * node.kernel.multiply_adds(call);
}

/// Gives every named dim a size, and returns those of the inputs as text.
[[gnu::cold]] inline std::string choose_sizes(const Outline& outline, const std::vector<DimSize>& given, Sizes& sizes) {
  static constexpr Extents no_shape;
  outline.graph().bind_variable_sizes(sizes);
  std::string text;
  const auto choose = [&](std::string_view name, Index size) {
    if (size < 1) fail({"summary: the size of ", name, " must be at least 1, not ", size});
    sizes.bind({name, size, "the sizes given", &no_shape});
    text += join({text.empty() ? "" : ", ", name, " = ", size});
  };
  for (const DimSize& chosen : given) choose(chosen.name, chosen.size);
  for (const Node* node : outline.nodes()) {
    if (node->role == Role::constant) sizes.match(node->dims, node->storage->shape, node->name);
    if (node->kernel.traits().asserts_shape) {
      const Extents shape = sizes.resolve(node->inputs[0]->dims, node->name);
      for (int axis = 0; axis < shape.rank; ++axis) {
        if (!sizes.knows({node->dims[axis]})) sizes.bind({node->dims[axis].name(), shape[axis], node->name, &no_shape});
      }
    }
    for (const Dim& dim : node->dims) {
      if (node->role != Role::placeholder || sizes.size_of(dim) >= 0) continue;
      if (const std::string_view counted = counted_by(dim); !counted.empty()) {
        if (sizes.find(counted) < 0) choose(counted, std::max<Index>(sizes.size_of(batch), 1));
        sizes.bind({dim.name(), sizes.find(counted), node->name, &no_shape});
        continue;
      }
      if (dim != Dim(batch))
        fail({"summary: the dim ", dim.name(), " needs a size, as in summary(y, {{dim<\"", dim.name(), "\">, 64}})"});
      choose(dim.name(), 1);
    }
  }
  return text;
}

/// The scopes that contain another scope or a layer with variables. Any other scope is itself one layer.
[[gnu::cold]] inline std::set<std::string> find_enclosing_scopes(const Outline& outline) {
  std::set<std::string> scopes{""};
  for (const Block& block : outline.blocks()) {
    const std::string& path = block.is_layer ? block.name : block.scope;
    if (block.is_layer) scopes.insert(path);
    for (std::size_t slash = path.find('/'); slash != path.npos; slash = path.find('/', slash + 1))
      scopes.insert(path.substr(0, slash));
  }
  return scopes;
}

/// Ops that a program writes as operators or conversions, not as layers.
inline bool is_arithmetic(std::string_view kind) {
  constexpr std::string_view kinds[]{"add", "subtract", "multiply", "divide", "negate", "cast"};
  return std::ranges::contains(kinds, kind);
}

/// Gives each block a row, merges it into the previous row of the same named layer, or omits it.
class RowBuilder {
 public:
  RowBuilder(const Outline& outline, std::vector<LayerSummary>& rows)
      : enclosing_scopes_(find_enclosing_scopes(outline)), rows_(rows) {}

  [[gnu::cold]] void add_block(const Block& block, LayerSummary row) {
    const Node& result = *block.nodes.back();
    const bool is_named = block.is_layer || result.has_given_name;
    const bool is_in_named_layer =
        !is_named && result.role == Role::computed && !enclosing_scopes_.contains(block.scope);
    if (is_in_named_layer) {
      row.name = block.scope;
      if (is_last_row_open_ && rows_.back().name == row.name) {
        row.kind = "layer";
        row.parameters += rows_.back().parameters;
        row.flops += rows_.back().flops;
        rows_.pop_back();
      }
    } else if (!is_named) {
      if (is_arithmetic(block.kind) && row.parameters == 0) return;
      row.name = join({block.scope, block.scope.empty() ? "" : "/", block.kind});
    }
    is_last_row_open_ = is_in_named_layer;
    rows_.push_back(std::move(row));
  }

 private:
  std::set<std::string> enclosing_scopes_;
  std::vector<LayerSummary>& rows_;
  bool is_last_row_open_ = false;
};

[[gnu::cold]] inline Summary summarize(const std::vector<AnyTensor>& results, const std::vector<DimSize>& given) {
  const Outline outline("summary", results, Mode::inference, false);
  Sizes sizes("summary");
  Summary all;
  all.sizes = choose_sizes(outline, given, sizes);
  std::vector<bool> is_counted(outline.graph().nodes.size());
  RowBuilder rows(outline, all.layers);
  for (const Block& block : outline.blocks()) {
    const Node& result = *block.nodes.back();
    LayerSummary layer{block.name, block.kind, result.dims};
    layer.output_bytes = checked_bytes(sizes.resolve(result.dims, result.name), result.dtype.bytes);
    for (const Node* node : block.nodes) {
      layer.flops += flops_of(*node, sizes);
      for (Node* operand : node->inputs) {
        const Node* input = outline.source_of(operand);
        if (input->role != Role::variable || is_counted[input->id]) continue;
        is_counted[input->id] = true;
        const Index size = input->storage->shape.size();
        layer.parameters += size;
        all.trainable_parameters += input->variable.trainable ? size : 0;
        all.parameter_bytes += size * input->dtype.bytes;
      }
    }
    rows.add_block(block, layer);
  }
  for (const LayerSummary& layer : all.layers) {
    all.parameters += layer.parameters;
    all.flops += layer.flops;
    all.output_bytes += layer.output_bytes;
  }
  return all;
}

}  // namespace detail

/// `tensors` is one, or a structure of them. `sizes` gives each named dim's; `batch` is 1 unless it is given.
template <class S>
Summary summary(const S& tensors, const std::vector<DimSize>& sizes = {}) {
  return detail::summarize(detail::tensors_in<"summary">(tensors), sizes);
}

}  // namespace tenon
