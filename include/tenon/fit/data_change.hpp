/// Detects that a run resumes on other data, by the fingerprints in its checkpoint.
#pragma once

#include <optional>
#include <span>

#include <tenon/fit/feeder.hpp>

namespace tenon::detail {

/// The first `max_batch_count` batches of one epoch of a data set.
struct DataSample {
  static constexpr Index all_batches = -1;

  Feeder& feeder;
  Index epoch;
  Index max_batch_count;

  /// Rank 0 reads whole batches, so that the result does not depend on the number of ranks.
  [[gnu::cold]] Fingerprint read_fingerprint(Group& group) const {
    Fingerprint fingerprint;
    if (group.rank() == 0) {
      feeder.start({epoch, 0}, or_alone(nullptr));
      for (Index count = 0; count != max_batch_count && feeder.fetch(); ++count) feeder.add_batch_to(fingerprint);
      feeder.stop();
    }
    group.broadcast(std::as_writable_bytes(std::span(&fingerprint, 1)), 0);
    return fingerprint;
  }

  /// Data that differs between two reads, as with an external random generator, is compared only by its row count.
  [[gnu::cold]] bool differs_from(const Fingerprint& expected, Group& group) const {
    const Fingerprint actual = read_fingerprint(group);
    if (actual == expected) return false;
    return actual.row_count != expected.row_count || read_fingerprint(group) == actual;
  }
};

}  // namespace tenon::detail
