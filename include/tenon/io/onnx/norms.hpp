/// Export rules for the norms. Each has its epsilon as its last operand.
#pragma once

#include <numeric>
#include <optional>
#include <string_view>

#include <tenon/io/onnx/elementwise.hpp>

namespace tenon::detail::onnx {

inline float epsilon_in(const Translation& t, const Node& owner) {
  const Node& epsilon = *owner.inputs.back();
  if (!Translation::is_stored(epsilon) || epsilon.dims.rank != 0) t.refuse("its epsilon is not a number");
  const Buffer value = epsilon.storage->read();
  return value.dtype == dtype<float> ? *value.as<float>() : static_cast<float>(*value.as<double>());
}

/// Operand `index` of `node`, if that is an op of this name.
inline const Node* operand_if(const Node* node, std::string_view op, int index) {
  return node && node->kernel.traits().name == op ? in_mode(node->inputs[index], Mode::inference) : nullptr;
}

/// Batch norm with given statistics is `x * scale + shift`, where `scale = gamma * rsqrt(variance + epsilon)` and
/// `shift = beta - mean * scale`. Put together again it is one node, which runtimes fold into the convolution.
inline Value scale_and_shift(Translation& t) {
  const Node* gamma = operand_if(&t.operand(1), "multiply", 0);
  const Node* padded = operand_if(operand_if(&t.operand(1), "multiply", 1), "rsqrt", 0);
  const Node* variance = operand_if(padded, "add", 0);
  const Node* beta = operand_if(&t.operand(2), "subtract", 0);
  const Node* mean = operand_if(operand_if(&t.operand(2), "subtract", 1), "multiply", 0);
  if (!variance || !mean || t.held(t.operand(0)).channels_first.empty()) {
    return map_operands(
        t, [](Translation& to, const Operands& x) { return to.add("Add", {to.add("Mul", {x[0], x[1]}), x[2]}); });
  }
  const Operands x{t.channels_first(0), t.value_of(*gamma), t.value_of(*beta), t.value_of(*mean),
                   t.value_of(*variance)};
  return Value::with_channels_first(t.add("BatchNormalization", x, {{"epsilon", epsilon_in(t, *padded)}}));
}

/// `x / sqrt(mean(x * x) + epsilon)`
inline Name over_root_mean_square(Translation& t, const Name& x, const Integers& axes) {
  const Name mean_square = t.add("ReduceMean", {t.add("Mul", {x, x}), t.integers(axes)});
  return t.add("Div", {x, t.add("Sqrt", {t.add("Add", {mean_square, t.input(t.arity() - 1)})})});
}

inline Name standardized(Translation& t, const Name& x, const Integers& axes) {
  return over_root_mean_square(t, t.add("Sub", {x, t.add("ReduceMean", {x, t.integers(axes)})}), axes);
}

inline Name with_gamma_and_beta(Translation& t, const Name& x) {
  return t.add("Add", {t.add("Mul", {x, t.input(1)}), t.input(2)});
}

/// ONNX's own `GroupNormalization` changed its meaning after operator set 18.
inline Value normalize_groups(Translation& t) {
  const Index groups = t.number("groups");
  const Dims& dims = t.node().dims;
  // Every size is explicit, because a runtime cannot infer one for an empty batch.
  Name position_count = t.integers({1});
  for (int axis = 1; axis < dims.rank - 1; ++axis)
    position_count = t.add("Mul", {position_count, t.sizes.size(dims[axis])});
  const Name shape =
      t.concat({t.sizes.size(dims[0]), position_count, t.integers({groups, t.fixed(dims[-1]) / groups})}, 0);
  const Name apart = t.add("Reshape", {t.input(0), shape}, {{"allowzero", Index{1}}});
  return with_gamma_and_beta(t, t.reshape(standardized(t, apart, {1, 3}), dims));
}

inline Value normalize_batch(Translation& t) {
  Integers all_but_channels(t.node().dims.rank - 1);
  std::iota(all_but_channels.begin(), all_but_channels.end(), 0);
  return with_gamma_and_beta(t, standardized(t, t.input(0), all_but_channels));
}

inline void add_norm_rules(Rules& rules) {
  rules["scale_and_shift"] = scale_and_shift;
  rules["group_norm"] = normalize_groups;
  rules["batch_norm"] = normalize_batch;
  // Those two work their statistics out themselves, so nothing reads this.
  rules["norm_statistics"] = [](Translation&) { return Value(); };
  rules["layer_norm"] = [](Translation& t) {
    return t.add("LayerNormalization", {t.input(0), t.input(1), t.input(2)}, {{"epsilon", epsilon_in(t, t.node())}});
  };
  rules["rms_norm"] = [](Translation& t) {
    return t.add("Mul", {over_root_mean_square(t, t.input(0), {t.node().dims.rank - 1}), t.input(1)});
  };
}

}  // namespace tenon::detail::onnx
