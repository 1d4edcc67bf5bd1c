/// The primitive behind cross-entropy with class indices: logits [..., classes] and labels [...] -> [...].
///
/// It works from the logits, so it never takes the logarithm of a probability that has rounded to zero.

#pragma once

#include <cmath>

#include <tenon/ops/softmax.hpp>

namespace tenon::detail {

/// PyTorch's.
inline constexpr Index default_ignore_index = -100;

struct LabelledRows : RowWise {
  static constexpr Index ignored = -1;
  Index ignore_index = default_ignore_index;  ///< rows with this label give zero

  /// The class of a row, or `ignored`.
  Index get_label(const Buffer& labels, Index row, Index class_count) const {
    const Index label = labels.index_at(row);
    if (label == ignore_index) return ignored;
    if (label < 0 || label >= class_count) {
      fail({"softmax_cross_entropy: label ", label, " of example ", row, " is not one of the ", class_count,
            " classes"});
    }
    return label;
  }

  void describe(AttributeSink& sink) const { sink.add("ignore_index", {ignore_index}); }
};

/// (labels, class weights if any) -> each row's weight: 0 if it is ignored, and else 1 or that of its class.
struct LabelWeights : LabelledRows {
  static constexpr Traits traits{.name = "label_weights", .index_operands = 0b1, .blocks_gradient = true};

  Index work(const Call&) const { return 0; }

  static constexpr Verdict rule(const Dims& labels, const auto&...) { return labels; }

  template <class T>
  void run(const Call& call) const {
    for (Index row = 0, count = call.result.shape.size(); row < count; ++row) {
      T& weight = call.out<T>()[row];
      weight = call.inputs[0].index_at(row) == ignore_index ? 0 : 1;
      if (weight != 0 && call.inputs.size() > 1)
        weight = call.in<T>(1)[get_label(call.inputs[0], row, call.shape(1)[0])];
    }
  }
};

/// upstream * (softmax(logits) - one_hot(labels))
struct CrossEntropyGradient : LabelledRows {
  static constexpr Traits traits{.name = "softmax_cross_entropy_gradient"};

  template <class T>
  void run(const Call& call) const {
    for_each_row(call, [&](Index row, Index first, Index length) {
      const T upstream = call.in<T>(2)[row];
      const Index label = get_label(call.inputs[1], row, length);
      T* result = call.out<T>() + first;
      if (label == ignored) return zero_bytes(result, length * Index{sizeof(T)});
      softmax_row(call.in<T>(0) + first, length, result, upstream);
      result[label] -= upstream;
    });
  }
};

struct CrossEntropy : LabelledRows {
  static constexpr Traits traits{.name = "softmax_cross_entropy", .index_operands = 0b10};

  static constexpr Verdict rule(const Dims& logits, const Dims& labels) {
    if (logits.rank == 0 || logits.without(-1) != labels) return "needs one label for each row of logits";
    return labels;
  }

  template <class T>
  void run(const Call& call) const {
    for_each_row(call, [&](Index row, Index first, Index length) {
      const T* logits = call.in<T>(0) + first;
      const Index label = get_label(call.inputs[1], row, length);
      T& loss = call.out<T>()[row];
      loss = 0;
      if (label == ignored) return;
      const auto [shift, sum] = sum_of_exps<T>(logits, length, nullptr);
      loss = (sum == 0 ? 0 : std::log(sum)) - subtract_shift(logits[label], shift);
    });
  }

  template <class T>
  Term<T> gradient(At<T> at, int) const {
    return emit<T>(CrossEntropyGradient{*this}, at.dims(0), {at.input(0).node, at.input(1).node, at.upstream().node});
  }
};

}  // namespace tenon::detail
