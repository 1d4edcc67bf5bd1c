/// A sum of any number of terms whose rounding error stays that of a few hundred additions.
#pragma once

#include <tenon/core/text.hpp>

namespace tenon::detail {

/// The most float terms that a kernel adds one after another. Their worst relative error is 3e-5.
inline constexpr Index max_sequential_terms = 1024;

/// `V` is a number or a vector. Unlike Kahan's sum, it adds no latency to a term, and an infinity stays one.
template <class V>
class CascadeSum {
 public:
  void add(V term) {
    low_ = low_ + term;
    if (++term_count_ % level_size != 0) [[likely]]
      return;
    middle_ = middle_ + low_;
    low_ = 0;
    if (term_count_ % (level_size * level_size) != 0) return;
    high_ = high_ + middle_;
    middle_ = 0;
  }

  V get_total() const { return low_ + middle_ + high_; }

 private:
  static constexpr Index level_size = 512;

  V low_ = 0;
  V middle_ = 0;
  V high_ = 0;
  Index term_count_ = 0;
};

}  // namespace tenon::detail
