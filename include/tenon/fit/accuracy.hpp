/// `accuracy` and `top_k_accuracy`: scores [..., classes] and integer labels [...] -> the share that is right.
///
/// Of equal scores the first ranks higher, as for `argmax`. A row that holds NaN is wrong, and one whose label is -100
/// is not counted.
#pragma once

#include <cmath>

#include <tenon/kernels/indexed.hpp>
#include <tenon/ops/softmax_cross_entropy.hpp>

namespace tenon {
namespace detail {

template <int K>
struct InTopK : RowWise {
  static constexpr Traits traits{.name = K == 1 ? std::string_view("accuracy") : "top_k_accuracy",
                                 .index_operands = 0b10,
                                 .blocks_gradient = true};

  static constexpr Verdict rule(const Dims& scores, const Dims& labels) {
    return K < 1 ? Verdict("k must be at least 1") : CrossEntropy::rule(scores, labels);
  }

  void describe(AttributeSink& sink) const { sink.add("k", {K}); }

  Index work(const Call& call) const { return call.shape(0).size() * work_per_element; }

  template <class T>
  void run(const Call& call) const {
    for_each_row(call, [&](Index row, Index first, Index length) {
      const T* scores = call.in<T>(0) + first;
      call.out<T>()[row] = 0;
      if (call.inputs[1].index_at(row) == default_ignore_index) return;
      const Index label = index_below(length, call.inputs[1], row, traits.name);
      Index ahead = 0;
      for (Index i = 0; i < length; ++i) {
        if (std::isnan(scores[i])) ahead += K;
        ahead += i < label ? scores[i] >= scores[label] : scores[i] > scores[label];
      }
      call.out<T>()[row] = ahead < K ? 1 : 0;
    });
  }
};

template <int K, Averaging How>
auto share_in_top(const auto& scores, const auto& labels) {
  const auto hits = apply<InTopK<K>{}>(scores, labels);
  if constexpr (Poisoned<decltype(hits)>) {
    return hits;
  } else {
    const auto is_counted = get_label_weights<decltype(hits)>({}, labels);
    return average_rows<How>(hits, is_counted, is_counted);
  }
}

}  // namespace detail

template <int K, Averaging How = Averaging::batch_mean, Operand Logits, Operand Labels>
auto top_k_accuracy(const Logits& logits, const Labels& labels) {
  return detail::checked(detail::share_in_top<K, How>(logits, labels));
}

template <Averaging How = Averaging::batch_mean, Operand Logits, Operand Labels>
auto accuracy(const Logits& logits, const Labels& labels) {
  return detail::checked(detail::share_in_top<1, How>(logits, labels));
}

}  // namespace tenon
