/// What `fit` and `evaluate` need of several processes that work on one model.
#pragma once

#include <cstddef>
#include <span>

namespace tenon {

/// Every rank makes the same calls, in the same order. A rank that throws makes no more of them, so a group
/// must not let the others wait for it for ever. Combining the gradients is the update's job.
class Group {
 public:
  virtual ~Group() = default;

  /// From 0. Rank 0 alone logs and saves.
  virtual int rank() const = 0;
  virtual int size() const = 0;

  /// Replaces each value by its sum over the ranks, with the same bits on all of them.
  virtual void sum(std::span<double> values) = 0;

  /// Gives every rank the bytes of rank `root`.
  virtual void broadcast(std::span<std::byte> bytes, int root) = 0;

  /// Whether `fit` should refuse an update that leaves each rank to its own gradients.
  virtual bool needs_shared_update() const { return false; }
};

namespace detail {

struct Alone final : Group {
  int rank() const override { return 0; }
  int size() const override { return 1; }
  void sum(std::span<double>) override {}
  void broadcast(std::span<std::byte>, int) override {}
};

inline Group& or_alone(Group* group) {
  static Alone alone;
  return group ? *group : alone;
}

/// Whether `condition` holds on any rank.
inline bool on_any_rank(Group& group, bool condition) {
  double count = condition ? 1 : 0;
  group.sum({&count, 1});
  return count > 0;
}

}  // namespace detail
}  // namespace tenon
