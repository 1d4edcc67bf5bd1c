/// The normal form of sizes derived from named dims, so that equal sizes are one type.
///
/// A size is a sum of terms: an integer times a sorted product of names and rounded-down quotients.
/// A quotient keeps only what its divisor does not divide, and nested quotients merge, so
/// `(h+2-3)/2+1` and `(h-1)/2+1` both read `(h+1)/2`, and halving that again gives `(h+3)/4`.
#pragma once

#include <algorithm>
#include <numeric>
#include <string_view>

#include <tenon/core/exception.hpp>
#include <tenon/core/formula.hpp>
#include <tenon/core/text.hpp>

namespace tenon::detail {

using Formula = Phrase<84>;

/// Not constexpr, so reaching it stops the compiler, which prints its name.
[[noreturn]] inline void a_derived_dim_is_too_long_so_shorten_the_dim_names() {
  throw Error("a derived dim has more than 84 characters or 12 terms; shorten the dim names");
}

class Polynomial {
 public:
  constexpr explicit Polynomial(Index number) { add(number, {}); }

  static constexpr Polynomial read(std::string_view formula) {
    return FormulaReader<Polynomial, Polynomial (*)(std::string_view)>(formula, atom).sum();
  }

  constexpr bool is_number() const { return count_ == 0 || terms_[0].factors.empty(); }
  constexpr Index number() const { return count_ == 0 ? 0 : terms_[0].coefficient; }

  constexpr Formula formula() const {
    Formula text;
    for (int i = 0; i < count_; ++i) {
      const auto& [coefficient, factors] = terms_[i];
      if (coefficient < 0 || i > 0) text << (coefficient < 0 ? "-" : "+");
      const Index magnitude = coefficient < 0 ? -coefficient : coefficient;
      if (magnitude != 1 || factors.empty()) text << magnitude << (factors.empty() ? "" : "*");
      const bool bare = magnitude == 1 && terms_[i].is_quotient();
      text << (bare ? factors.view().substr(1, factors.length - 2) : factors.view());
    }
    if (text.overflowed) a_derived_dim_is_too_long_so_shorten_the_dim_names();
    return text;
  }

  friend constexpr Polynomial operator+(Polynomial sum, const Polynomial& other) {
    for (int i = 0; i < other.count_; ++i) sum.add(other.terms_[i].coefficient, other.terms_[i].factors);
    return sum;
  }

  friend constexpr Polynomial operator*(const Polynomial& a, const Polynomial& b) {
    Polynomial product(0);
    for (int i = 0; i < a.count_; ++i) {
      for (int j = 0; j < b.count_; ++j) {
        product.add(a.terms_[i].coefficient * b.terms_[j].coefficient,
                    merge(a.terms_[i].factors.view(), b.terms_[j].factors.view()));
      }
    }
    return product;
  }

  friend constexpr Polynomial floor_divide(const Polynomial& value, Index divisor) {
    Polynomial whole(0);
    Polynomial remainder(0);
    for (int i = 0; i < value.count_; ++i) {
      const auto& [coefficient, factors] = value.terms_[i];
      const Index times = floor_divide(coefficient, divisor);
      whole.add(times, factors);
      remainder.add(coefficient - times * divisor, factors);
    }
    return remainder.is_number() ? whole : whole + remainder.quotient(divisor);
  }

  /// Division by a single term that leaves no remainder, as in `(4*batch*time) / (2*time)`.
  constexpr bool divide_exactly(const Polynomial& divisor) {
    if (divisor.count_ != 1) return false;
    Polynomial result(0);
    for (int i = 0; i < count_; ++i) {
      std::string_view wanted = divisor.terms_[0].factors.view();
      Formula kept;
      for (std::string_view rest = terms_[i].factors.view(); !rest.empty();) {
        const std::string_view factor = take_factor(rest);
        if (factor == first_factor(wanted)) {
          take_factor(wanted);
        } else {
          kept << (kept.empty() ? "" : "*") << factor;
        }
      }
      if (!wanted.empty() || terms_[i].coefficient % divisor.number() != 0) return false;
      result.add(terms_[i].coefficient / divisor.number(), kept);
    }
    *this = result;
    return true;
  }

 private:
  struct Term {
    Index coefficient = 0;
    Formula factors;

    constexpr bool is_quotient() const {
      return factors.view().starts_with('(') && first_factor(factors.view()) == factors.view();
    }
  };

  static constexpr Polynomial atom(std::string_view text) {
    Polynomial result(0);
    result.add(1, Formula{} << text);
    return result;
  }

  static constexpr std::string_view first_factor(std::string_view factors) {
    std::size_t length = 0;
    for (int depth = 0; length < factors.size() && (depth > 0 || factors[length] != '*'); ++length) {
      if (factors[length] == '(') ++depth;
      if (factors[length] == ')') --depth;
    }
    return factors.substr(0, length);
  }

  static constexpr std::string_view take_factor(std::string_view& factors) {
    const std::string_view factor = first_factor(factors);
    factors.remove_prefix(std::min(factor.size() + 1, factors.size()));
    return factor;
  }

  static constexpr Formula merge(std::string_view a, std::string_view b) {
    Formula merged;
    while (!a.empty() || !b.empty()) {
      const bool from_a = b.empty() || (!a.empty() && first_factor(a) < first_factor(b));
      merged << (merged.empty() ? "" : "*") << take_factor(from_a ? a : b);
    }
    return merged;
  }

  /// This over `divisor`, rounded down, where every coefficient lies in [0, divisor).
  constexpr Polynomial quotient(Index divisor) const {
    Index common = divisor;
    for (int i = 0; i < count_; ++i) {
      if (!terms_[i].factors.empty()) common = std::gcd(common, terms_[i].coefficient);
    }
    Polynomial reduced(0);
    for (int i = 0; i < count_; ++i) reduced.add(terms_[i].coefficient / common, terms_[i].factors);
    divisor /= common;

    for (int i = 0; i < reduced.count_; ++i) {
      const Term term = reduced.terms_[i];
      if (term.coefficient != 1 || !term.is_quotient()) continue;
      // floor((floor(a / b) + c) / d) == floor((a + b * c) / (b * d))
      const std::string_view inner = term.factors.view().substr(1, term.factors.length - 2);
      const std::size_t slash = inner.rfind('/');
      const Polynomial inner_divisor = read(inner.substr(slash + 1));
      reduced.add(-1, term.factors);
      return floor_divide(read(inner.substr(0, slash)) + inner_divisor * reduced, inner_divisor.number() * divisor);
    }
    const Formula top = reduced.formula();
    const bool simple = is_plain_name(top.view());
    return atom((Formula{} << (simple ? "(" : "((") << top.view() << (simple ? "/" : ")/") << divisor << ")").view());
  }

  /// Keeps the terms sorted, with the plain number last.
  constexpr void add(Index coefficient, const Formula& factors) {
    if (coefficient == 0) return;
    if (factors.overflowed) a_derived_dim_is_too_long_so_shorten_the_dim_names();
    int at = 0;
    while (at < count_ && !terms_[at].factors.empty() &&
           (factors.empty() || terms_[at].factors.view() < factors.view())) {
      ++at;
    }
    if (at == count_ || terms_[at].factors.view() != factors.view()) {
      if (count_ == max_terms) a_derived_dim_is_too_long_so_shorten_the_dim_names();
      for (int i = count_++; i > at; --i) terms_[i] = terms_[i - 1];
      terms_[at] = {coefficient, factors};
      return;
    }
    terms_[at].coefficient += coefficient;
    if (terms_[at].coefficient != 0) return;
    for (--count_; at < count_; ++at) terms_[at] = terms_[at + 1];
  }

  static constexpr int max_terms = 12;
  Term terms_[max_terms]{};
  int count_ = 0;
};

}  // namespace tenon::detail
