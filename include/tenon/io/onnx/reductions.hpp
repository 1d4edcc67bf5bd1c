/// Export rules for ops that combine the elements along an axis: reductions, softmax and matrix products.
#pragma once

#include <limits>
#include <numeric>
#include <string_view>

#include <tenon/io/onnx/translation.hpp>
#include <tenon/ops/cross_entropy.hpp>

namespace tenon::detail::onnx {

/// The op's axes, or all. None is negative: for an empty input, ONNX Runtime ignores those that are.
inline Integers get_reduced_axes(const Translation& t, std::string_view attribute = "axes") {
  const int rank = t.operand(0).dims.rank;
  Integers axes = t.attribute(attribute);
  if (axes.empty()) {
    axes.resize(rank);
    std::iota(axes.begin(), axes.end(), 0);
  }
  for (Index& axis : axes) axis += axis < 0 ? rank : 0;
  return axes;
}

/// Reduces `x`, which has the first operand's shape, to the result's shape.
inline Name reduce(Translation& t, std::string_view type, const Name& x) {
  const Integers axes = get_reduced_axes(t);
  const int rank = t.operand(0).dims.rank;
  const int result_rank = t.node().dims.rank;
  const Name result = t.add(type, {x, t.integers(axes)}, {{"keepdims", Index{result_rank == rank}}});
  // The sum behind a broadcast's gradient drops some axes and keeps others.
  const bool is_mixed = result_rank != rank && result_rank != rank - std::ssize(axes);
  return is_mixed ? t.reshape(result, t.node().dims) : result;
}

inline Name flag_nan(Translation& t, const Name& x) {
  return t.cast(t.add("IsNaN", {x}), dtype<std::int32_t>);
}

/// ONNX Runtime's `ReduceSum` adds integers as doubles and saturates. The last element of a `CumSum` is exact.
inline Value reduce_sum(Translation& t) {
  const Dtype type = t.node().dtype;
  if (type.is_floating()) return reduce(t, "ReduceSum", t.input(0));
  Name sums = convert(t, t.input(0), t.operand(0).dtype, dtype<std::int64_t>);
  for (const Index axis : get_reduced_axes(t)) {
    // The zero is the sum of an empty axis.
    const Name with_leading_zero = t.pad(sums, t.operand(0).dims.rank, axis, 1, t.integers({1}), t.integers({0}));
    sums = t.add("Gather", {t.add("CumSum", {with_leading_zero, t.integer(axis)}), t.integers({-1})}, {{"axis", axis}});
  }
  return convert(t, t.reshape(sums, t.node().dims), dtype<std::int64_t>, type);
}

/// The mean of no elements is NaN here, and undefined in ONNX.
inline Value reduce_mean(Translation& t) {
  Name result = reduce(t, "ReduceMean", t.input(0));
  for (const Index axis : get_reduced_axes(t)) {
    const Dim& dim = t.operand(0).dims[static_cast<int>(axis)];
    if (!t.may_be_zero(dim)) continue;
    const Name is_empty = t.add("Equal", {t.squeeze(t.sizes.size(dim), {0}), t.integer(0)});
    result = t.add("Where", {is_empty, t.constant(std::numeric_limits<double>::quiet_NaN()), result});
  }
  return result;
}

/// A NaN propagates here, and is left to the runtime in ONNX.
inline Value reduce_extreme(Translation& t, std::string_view type) {
  const Dtype element = t.node().dtype;
  const Name result = reduce(t, type, to_ordered(t, t.input(0), element));
  const Name zero = t.typed_scalar<std::int32_t>(0);
  if (element == dtype<bool>) return t.add("Greater", {result, zero});  // an empty axis gives an int32 limit
  if (!element.is_floating()) return from_ordered(t, result, element);
  const Name has_nan = t.add("Greater", {reduce(t, "ReduceMax", flag_nan(t, t.input(0))), zero});
  return t.add("Where", {has_nan, t.constant(std::numeric_limits<double>::quiet_NaN()), result});
}

/// The first NaN, or else the first extreme.
inline Value arg_extreme(Translation& t, std::string_view type) {
  const Dtype element = t.operand(0).dtype;
  const bool is_flat = t.attribute("axes").empty();
  const Index axis = is_flat ? 0 : get_reduced_axes(t).front();
  const Name x = is_flat ? t.add("Reshape", {t.input(0), t.integers({-1})}) : t.input(0);
  Name index = t.add(type, {to_ordered(t, x, element)}, {{"axis", axis}});
  if (element.is_floating()) {
    const Name is_nan = flag_nan(t, x);
    const Name has_nan = t.cast(t.add("ReduceMax", {is_nan, t.integers({axis})}), dtype<bool>);
    index = t.add("Where", {has_nan, t.add("ArgMax", {is_nan}, {{"axis", axis}}), index});
  }
  return t.cast(t.reshape(index, t.node().dims), t.node().dtype);
}

/// A row that is all minus infinity gives `masked` here, and NaN in ONNX. A layer's own output has no such rows.
inline Value normalize_rows(Translation& t, std::string_view type, double masked) {
  const Name result = t.add(type, {t.input(0)}, {{"axis", t.number("axis")}});
  if (t.operand(0).kernel.traits().name == "dense") return result;
  const Name highest = t.add("ReduceMax", {t.input(0), t.integers(get_reduced_axes(t, "axis"))});
  const Name is_masked = t.add("Equal", {highest, t.constant(-std::numeric_limits<double>::infinity())});
  return t.add("Where", {is_masked, t.constant(masked), result});
}

/// Which labels are ignored, and the labels with 0 for those.
inline std::pair<Name, Name> split_labels(Translation& t, int operand, Index ignore_index) {
  const Name labels = t.indices(operand);
  const Name is_ignored = t.add("Equal", {labels, t.integer(ignore_index)});
  return {is_ignored, t.reject_negative(t.add("Where", {is_ignored, t.integer(0), labels}))};
}

inline Value cross_entropy(Translation& t) {
  const auto [is_ignored, labels] = split_labels(t, 1, t.number("ignore_index"));
  const Name logs = t.add("LogSoftmax", {t.input(0)}, {{"axis", Index{-1}}});
  const Name picked = t.add("GatherElements", {logs, t.unsqueeze(labels, {-1})}, {{"axis", Index{-1}}});
  return t.add("Where", {is_ignored, t.constant(0), t.add("Neg", {t.squeeze(picked, {-1})})});
}

inline Value label_weights(Translation& t) {
  const auto [is_ignored, labels] = split_labels(t, 0, t.number("ignore_index"));
  return t.add("Where",
               {is_ignored, t.constant(0), t.arity() > 1 ? t.add("Gather", {t.input(1), labels}) : t.constant(1)});
}

/// 1 where fewer than `k` scores rank above the label's. Of equal scores the first ranks higher, and a NaN gives 0.
inline Value is_in_top_k(Translation& t, Index k) {
  const Name scores = t.input(0);
  const auto [is_ignored, classes] = split_labels(t, 1, default_ignore_index);
  const Name labels = t.unsqueeze(classes, {-1});
  const Name label_scores = t.add("GatherElements", {scores, labels}, {{"axis", Index{-1}}});
  const Name is_earlier = t.add("Less", {t.positions(t.operand(0).dims[-1]), labels});
  const Name wins_tie = t.add("And", {is_earlier, t.add("Equal", {scores, label_scores})});
  const Name ranks_higher = t.add("Or", {t.add("Greater", {scores, label_scores}), wins_tie});
  const Name counts =
      t.add("Where", {t.add("IsNaN", {scores}), t.integer(k), t.cast(ranks_higher, dtype<std::int64_t>)});
  const Name rank = t.add("ReduceSum", {counts, t.integers({t.node().dims.rank})}, {{"keepdims", Index{0}}});
  return t.cast(t.add("And", {t.add("Less", {rank, t.integer(k)}), t.add("Not", {is_ignored})}), t.node().dtype);
}

inline Value matrix_product(Translation& t) {
  const bool batched = t.flag("batched");
  const bool transposes = t.flag("transpose_a") || t.flag("transpose_b");
  const auto factor = [&](int index, bool transposed) {
    int rank = t.operand(index).dims.rank;
    Name x = t.input(index);
    if (!batched && rank != 2 && (transposes || index == 1)) {
      x = t.add("Flatten", {x}, {{"axis", Index{rank - 1}}});
      rank = 2;
    }
    return transposed ? t.transpose(x, moving_axis(rank, rank - 1, rank - 2)) : x;
  };
  const Name a = factor(0, t.flag("transpose_a"));
  const Name b = factor(1, t.flag("transpose_b"));
  const bool has_bias = t.arity() > 2;
  if (has_bias && t.node().dims.rank == 2) return t.add("Gemm", {a, b, t.input(2)});
  Name product = t.add("MatMul", {a, b});
  if (!batched && transposes && t.node().dims.rank != 2) product = t.reshape(product, t.node().dims);
  return has_bias ? t.add("Add", {product, t.input(2)}) : product;
}

inline void add_reduction_rules(Rules& rules) {
  rules["sum"] = rules["widening_sum"] = reduce_sum;
  rules["mean"] = reduce_mean;
  rules["max"] = rules["any"] = [](Translation& t) { return reduce_extreme(t, "ReduceMax"); };
  rules["min"] = rules["all"] = [](Translation& t) { return reduce_extreme(t, "ReduceMin"); };
  rules["logsumexp"] = [](Translation& t) { return reduce(t, "ReduceLogSumExp", t.input(0)); };
  rules["accuracy"] = [](Translation& t) { return is_in_top_k(t, 1); };
  rules["top_k_accuracy"] = [](Translation& t) { return is_in_top_k(t, t.number("k")); };
  rules["argmax"] = [](Translation& t) { return arg_extreme(t, "ArgMax"); };
  rules["argmin"] = [](Translation& t) { return arg_extreme(t, "ArgMin"); };
  rules["softmax"] = [](Translation& t) { return normalize_rows(t, "Softmax", 0); };
  rules["log_softmax"] = [](Translation& t) {
    return normalize_rows(t, "LogSoftmax", -std::numeric_limits<double>::infinity());
  };
  rules["softmax_cross_entropy"] = cross_entropy;
  rules["label_weights"] = label_weights;
  rules["matmul"] = matrix_product;
  rules["dense"] = matrix_product;
}

}  // namespace tenon::detail::onnx
