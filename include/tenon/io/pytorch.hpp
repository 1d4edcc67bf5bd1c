/// `load_pytorch` and `save_pytorch`: a model's variables as a PyTorch state dict in a safetensors file.
///
/// The kind of the layer that made a variable gives its name and its layout there. A variable of no known kind keeps
/// its shape, and its name with dots for slashes. Optimizer state takes no part.
#pragma once

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <tenon/io/checkpoint.hpp>
#include <tenon/io/flatten_order.hpp>
#include <tenon/ops/norm_rules.hpp>

namespace tenon {

struct PytorchOptions {
  bool trainable_only = false;

  /// Takes only this scope's variables, under names that lack its prefix.
  std::string scope{};

  /// Sees PyTorch's form of each name, such as `blocks.0.conv.weight`.
  Rename rename{};

  /// False if the PyTorch model, too, is channels last wherever it flattens or unflattens.
  bool reorder_flattened = true;

  /// For `load_pytorch`, tensors of the file that may belong to no variable: names, or patterns such as `pooler.*`.
  std::vector<std::string> ignore{};
};

namespace detail::pytorch {

enum class Order : std::uint8_t {
  same,
  outputs_first,  ///< [taps..., a, b] here is [b, a, taps...] there, for dense layers and convolutions alike
};

struct Convention {
  std::string_view kind;  ///< how the layer's kind starts
  std::string_view variable_name;
  std::string_view parameter_name;
  Order order = Order::same;
};

inline constexpr Convention conventions[]{
    {"dense", "W", "weight", Order::outputs_first},
    {"dense", "b", "bias"},
    {"conv", "W", "weight", Order::outputs_first},
    {"conv", "b", "bias"},
    {"batch_norm", "gamma", "weight"},
    {"batch_norm", "beta", "bias"},
    {"batch_norm", "moving_mean", "running_mean"},
    {"batch_norm", "moving_variance", "running_var"},
    {"layer_norm", "gamma", "weight"},
    {"layer_norm", "beta", "bias"},
    {"group_norm", "gamma", "weight"},
    {"group_norm", "beta", "bias"},
    {"rms_norm", "gamma", "weight"},
    {"embedding", "W", "weight"},
    {"embedding_bag", "W", "weight"},
    {"prelu", "alpha", "weight"},
    {"lstm", "W_x", "weight_ih_l0", Order::outputs_first},
    {"lstm", "W_h", "weight_hh_l0", Order::outputs_first},
    {"lstm", "b_x", "bias_ih_l0"},
    {"lstm", "b_h", "bias_hh_l0"},
    {"gru", "W_x", "weight_ih_l0", Order::outputs_first},
    {"gru", "W_h", "weight_hh_l0", Order::outputs_first},
    {"gru", "b_x", "bias_ih_l0"},
    {"gru", "b_h", "bias_hh_l0"},
    {"self_attention", "W_qkv", "in_proj_weight", Order::outputs_first},
    {"self_attention", "b_qkv", "in_proj_bias"},
    {"self_attention", "W_out", "out_proj.weight", Order::outputs_first},
    {"self_attention", "b_out", "out_proj.bias"},
};

/// PyTorch counts the batches that a batch norm has seen, and uses the count only with `momentum=None`.
inline constexpr std::string_view batch_counter = "num_batches_tracked";

inline const Convention* find_convention(const Node& variable) {
  const std::string_view own = std::string_view(variable.name).substr(variable.name.rfind('/') + 1);
  for (const Convention& convention : conventions) {
    if (variable.variable.layer_kind.starts_with(convention.kind) && own == convention.variable_name)
      return &convention;
  }
  return nullptr;
}

/// Before the `rename` hook. Nothing if the variable is outside the scope.
inline std::optional<std::string> make_name(const Node& variable, const PytorchOptions& options) {
  std::optional<std::string> name = name_within(options.scope, variable);
  if (!name) return std::nullopt;
  if (const Convention* convention = find_convention(variable)) {
    name->resize(name->size() - convention->variable_name.size());
    constexpr std::string_view reverse = "reverse/";
    const bool is_reverse =
        convention->parameter_name.ends_with("_l0") && ("/" + *name).ends_with(join({"/", reverse}));
    if (is_reverse) name->resize(name->size() - reverse.size());
    *name += join({convention->parameter_name, is_reverse ? "_reverse" : ""});
  }
  std::ranges::replace(*name, '/', '.');
  return name;
}

inline Layout make_layout(const Node& variable, std::optional<FlattenOrder>& flatten_order) {
  const Extents& shape = variable.storage->shape;
  const Convention* convention = find_convention(variable);
  const bool is_transposed = convention && convention->order == Order::outputs_first;
  Layout layout{shape};
  for (int axis = 0; flatten_order && axis < shape.rank; ++axis) {
    Permutation indices = flatten_order->get_permutation(variable, axis);
    if (indices.empty()) continue;
    if (is_transposed && shape.rank == 2 && axis == 0) {
      layout.row_indices = std::move(indices);  // the transposition applies it without another pass
    } else {
      layout.permutations.push_back({axis, std::move(indices)});
    }
  }
  if (!is_transposed) return layout;

  layout.stored = {shape[-1], shape[-2]};
  for (int axis = 0; axis < shape.rank - 2; ++axis) layout.stored.push_back(shape[axis]);
  if (layout.row_indices.empty())
    layout.row_indices = make_channels_last_permutation(shape[-2], shape.product(0, shape.rank - 2));
  return layout;
}

/// A binding for each model variable. Those that `options` exclude, or `restore = false` in a load, are `skipped`.
[[gnu::cold]] inline std::vector<Binding> make_bindings(std::string_view context, const GraphData& graph,
                                                        const PytorchOptions& options, bool is_load) {
  const std::vector<Node*>& variables = members_of(graph, collection::model_variables);
  require_variables(context, variables, options.scope);
  std::vector<Binding> bindings;
  std::vector<Node*> included;
  for (Node* variable : variables) {
    const std::optional<std::string> name = make_name(*variable, options);
    const std::optional<std::string> renamed = name && options.rename ? options.rename(*name) : name;
    const VariableSettings& settings = variable->variable;
    const bool is_included =
        renamed && (settings.trainable || !options.trainable_only) && (settings.restore || !is_load);
    const Binding::Status status = is_included ? Binding::Status::loaded : Binding::Status::skipped;
    bindings.push_back({variable, renamed.value_or(name.value_or("")), {}, status});
    if (is_included) included.push_back(variable);
  }
  std::optional<FlattenOrder> flatten_order;
  if (options.reorder_flattened) flatten_order.emplace(context, graph, included);
  for (Binding& binding : bindings) binding.layout = make_layout(*binding.variable, flatten_order);
  return bindings;
}

/// A state dict does not record epsilon, and the defaults of the two libraries differ.
inline void require_stated_epsilon(const Node& gamma) {
  if (!gamma.variable.has_default_epsilon) return;
  const std::string torch_default = gamma.dtype == dtype<double> ? join({std::numeric_limits<double>::epsilon()})
                                                                 : join({std::numeric_limits<float>::epsilon()});
  fail({"load_pytorch: the rms_norm of ", gamma.name, " has no stated epsilon. The default is ", default_epsilon,
        " here, but ", torch_default, " (the machine epsilon of ", gamma.dtype,
        ") in torch.nn.RMSNorm. Pass the PyTorch model's eps, as in rms_norm(name, {.epsilon = ", torch_default, "})"});
}

}  // namespace detail::pytorch

/// If it throws, no variable has changed. Compiled functions see the new values at their next call.
inline LoadReport load_pytorch(const FileOrMemory& from, const PytorchOptions& options = {},
                               const Graph& graph = get_default_graph()) {
  using namespace detail;
  using namespace detail::pytorch;
  Restore restore("load_pytorch", from);
  for (Binding& binding : make_bindings("load_pytorch", graph.data(), options, true)) {
    if (binding.status == Binding::Status::skipped) {
      restore.skip(binding.variable, binding.name);
    } else {
      require_stated_epsilon(*binding.variable);
      restore.bind(binding.variable, binding.name, std::move(binding.layout));
    }
  }
  std::vector<std::string> ignored_patterns = options.ignore;
  ignored_patterns.push_back(join({"*", batch_counter}));
  restore.refuse_unexpected(std::move(ignored_patterns));

  const bool is_checkpoint = restore.metadata("format") == checkpoint_format;
  LoadReport report = restore.run(is_checkpoint ? "\nThis is a checkpoint: use load." : "");
  std::erase_if(report.unused, [](const std::string& name) { return name.ends_with(batch_counter); });
  return report;
}

/// Writes what `load_state_dict(safetensors.torch.load_file(path), strict=True)` takes, as atomically as `save`.
inline void save_pytorch(const std::filesystem::path& path, const PytorchOptions& options = {},
                         const Graph& graph = get_default_graph()) {
  using namespace detail;
  using namespace detail::pytorch;
  std::int64_t no_batches = 0;
  std::vector<safetensors::Outgoing> tensors;
  for (Binding& binding : make_bindings("save_pytorch", graph.data(), options, false)) {
    if (binding.status == Binding::Status::skipped) continue;
    const std::string& name = binding.name;
    tensors.push_back(
        {name, binding.variable->storage->read(), std::move(binding.layout), binding.variable->storage.get()});
    if (binding.variable->variable.layer_kind == "batch_norm" && name.ends_with("running_mean")) {
      const std::string counter = join({name.substr(0, name.rfind("running_mean")), batch_counter});
      tensors.push_back({counter, {&no_batches, {}, dtype<std::int64_t>}, {}});
    }
  }
  safetensors::write("save_pytorch", path, std::move(tensors), {{"format", "pt"}});
}

}  // namespace tenon
