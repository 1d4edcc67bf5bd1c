/// Sums over the ranks, of parts that become ready one by one. A bucket sets off as soon as its last part is in.
///
/// The memory is the buckets' own and not a plan's, so MPI may hold it whatever becomes of the call.
#pragma once

#include <memory>
#include <span>
#include <tuple>
#include <utility>
#include <vector>

#include <tenon/core/bytes.hpp>
#include <tenon/mpi/link.hpp>

namespace tenon::detail {

template <Floating T>
class Buckets {
 public:
  /// A part's sum, and the sum of the weights that came with it.
  struct Sum {
    const T* values;
    double weight;
  };

  /// `sizes` are the parts' elements, in the order they will come. A bucket is full from `least_bytes` on.
  Buckets(std::shared_ptr<Link> link, std::span<const Index> sizes, Index least_bytes) : link_(std::move(link)) {
    for (const Index size : sizes) {
      if (buckets_.empty() || buckets_.back()->bytes() >= least_bytes) buckets_.push_back(std::make_unique<Bucket>());
      Bucket& bucket = *buckets_.back();
      bucket.last_part = std::ssize(parts_);
      parts_.push_back({&bucket, bucket.elements});
      bucket.elements += size;
      if (bucket.elements >= Link::most_elements)
        fail({"data_parallel: a bucket of ", bucket.elements, " elements is more than MPI can count"});
    }
    for (const auto& bucket : buckets_) {
      bucket->own = Bytes(bucket->bytes() + Index{sizeof(T)});
      bucket->sums = Bytes(bucket->own.size());
    }
  }

  Buckets(const Buckets&) = delete;
  Buckets& operator=(const Buckets&) = delete;

  /// A call that threw may have left a bucket on its way, which can be neither cancelled nor safely waited for.
  ~Buckets() {
    for (auto& bucket : buckets_) {
      if (!bucket->pending.is_done()) std::ignore = bucket.release();
    }
  }

  /// Where to write the next part, before `submit`.
  T* room_for(Index part) {
    if (part != next_part_) fail({"data_parallel: an earlier call stopped partway, so this rank is out of step"});
    const auto [bucket, offset] = parts_[part];
    link_->wait(bucket->pending);
    return elements_of(bucket->own) + offset;
  }

  void submit(Index part, double weight) {
    next_part_ = (part + 1) % std::ssize(parts_);
    Bucket& bucket = *parts_[part].bucket;
    if (part == bucket.last_part) {
      elements_of(bucket.own)[bucket.elements] = static_cast<T>(weight);
      bucket.pending = link_->start_sum(elements_of(bucket.own), elements_of(bucket.sums), bucket.elements + 1);
      latest_ = &bucket;
    }
    if (latest_) link_->advance(latest_->pending);
  }

  Sum wait_for(Index part) {
    const auto [bucket, offset] = parts_[part];
    link_->wait(bucket->pending);
    return {elements_of(bucket->sums) + offset, elements_of(bucket->sums)[bucket->elements]};
  }

 private:
  /// The weight travels after the elements.
  struct Bucket {
    Index elements = 0;
    Index last_part = 0;
    Bytes own;
    Bytes sums;
    Link::Pending pending;

    Index bytes() const { return elements * Index{sizeof(T)}; }
  };

  struct Part {
    Bucket* bucket;
    Index offset;
  };

  static T* elements_of(const Bytes& bytes) { return reinterpret_cast<T*>(bytes.data()); }

  std::shared_ptr<Link> link_;
  std::vector<std::unique_ptr<Bucket>> buckets_;
  std::vector<Part> parts_;
  Index next_part_ = 0;
  Bucket* latest_ = nullptr;
};

}  // namespace tenon::detail
