/// The sizes that named dims have in one call. Equal names must have equal sizes.
#pragma once

#include <new>
#include <string_view>

#include <tenon/core/dims.hpp>
#include <tenon/core/error.hpp>
#include <tenon/core/formula.hpp>

namespace tenon::detail {

/// A number that remembers whether any step towards it overflowed.
struct CheckedSize {
  Index value;
  bool has_overflowed = false;

  explicit CheckedSize(Index number) : value(number) {}

  friend CheckedSize operator+(CheckedSize a, CheckedSize b) {
    a.has_overflowed |= __builtin_add_overflow(a.value, b.value, &a.value) || b.has_overflowed;
    return a;
  }

  friend CheckedSize operator*(CheckedSize a, CheckedSize b) {
    a.has_overflowed |= __builtin_mul_overflow(a.value, b.value, &a.value) || b.has_overflowed;
    return a;
  }

  friend CheckedSize floor_divide(CheckedSize a, Index divisor) {
    a.value = floor_divide(a.value, divisor);
    return a;
  }
};

/// Never allocates, so it borrows the shapes and descriptions it is given.
class Sizes {
 public:
  struct Entry {
    std::string_view name;
    Index size = 0;
    std::string_view source;
    const Extents* shape = nullptr;
  };

  /// `context` opens every error: the op or the function that was called.
  explicit Sizes(std::string_view context) : context_(context) {}

  /// The size of `name`, or -1.
  Index find(std::string_view name) const {
    const Entry* entry = entry_of(name);
    return entry ? entry->size : -1;
  }

  [[gnu::noinline]] void bind(const Entry& entry) {
    if (const Entry* earlier = entry_of(entry.name)) {
      if (earlier->size == entry.size) return;
      fail({context_, ": sizes of one name differ: ", entry.name, " is ", earlier->size, " in ", earlier->source, " ",
            *earlier->shape, " but ", entry.size, " in ", entry.source, " ", *entry.shape});
    }
    if (count_ == capacity) fail({context_, ": a call may have at most ", capacity, " named dims"});
    new (&entries_[count_++]) Entry(entry);
  }

  /// Checks the static dims of `dims` against `extents`, and binds or checks the named ones.
  [[gnu::noinline]] void match(const Dims& dims, const Extents& extents, std::string_view source) {
    bool fits = dims.rank == extents.rank;
    for (int axis = 0; fits && axis < dims.rank; ++axis) {
      const Dim& dim = dims[axis];
      if (!dim.is_static()) bind({dim.name(), extents[axis], source, &extents});
      const Index expected = dim.is_static() ? dim.size : evaluate(dim.name());
      fits = expected < 0 || expected == extents[axis];
    }
    if (!fits) fail({context_, ": shapes differ: ", source, " is ", extents, " where ", dims, " is needed"});
  }

  /// The size of `dim`, or a negative number if it needs a name that is not bound.
  [[gnu::noinline]] Index size_of(const Dim& dim) const {
    if (dim.is_static()) return dim.size;
    const Index bound = find(dim.name());
    return bound >= 0 ? bound : evaluate(dim.name());
  }

  bool knows(const Dims& dims) const {
    for (const Dim& dim : dims) {
      if (size_of(dim) < 0) return false;
    }
    return true;
  }

  [[gnu::noinline]] Extents resolve(const Dims& dims, std::string_view owner) const {
    Extents extents;
    for (const Dim& dim : dims) {
      extents.push_back(size_of(dim));
      if (extents[-1] < 0) fail({context_, ": no input gives the size of ", dim.name(), " in ", owner, " ", dims});
    }
    return extents;
  }

 private:
  [[gnu::noinline]] const Entry* entry_of(std::string_view name) const {
    for (int i = 0; i < count_; ++i) {
      if (entries_[i].name == name) return &entries_[i];
    }
    return nullptr;
  }

  [[gnu::cold]] Index evaluate(std::string_view formula) const {
    bool known = true;
    const auto lookup = [&](std::string_view name) {
      known = known && find(name) >= 0;
      return CheckedSize(find(name));
    };
    const CheckedSize size = FormulaReader<CheckedSize, decltype(lookup)>(formula, lookup).sum();
    if (known && size.has_overflowed) fail({context_, ": too large for memory: ", formula});
    return known ? size.value : -1;
  }

  static constexpr int capacity = 256;  // each sparse or string input brings one or two
  std::string_view context_;
  union {
    Entry entries_[capacity];  // in a union, so that unused ones cost no time
  };
  int count_ = 0;
};

}  // namespace tenon::detail
