/// Hands a data set's batches to a compiled function. It is the only part of the loop that knows their types.
#pragma once

#include <optional>
#include <tuple>

#include <tenon/data/dataset.hpp>
#include <tenon/data/fingerprint.hpp>
#include <tenon/fit/group.hpp>
#include <tenon/plan/compile.hpp>

namespace tenon::detail {

class Feeder {
 public:
  /// The batches of an epoch, if that is known.
  virtual std::optional<Index> size() const = 0;
  virtual bool is_single_pass() const = 0;

  /// Makes the function, which has no outputs.
  virtual Plan& compile(const Update& roots, const CompileOptions& options) = 0;

  virtual Index next_epoch() const = 0;
  virtual void set_next_epoch(Index number) = 0;

  virtual void start(Position position, const Group& group) = 0;

  /// Reads the next batch, or returns false.
  virtual bool fetch() = 0;
  virtual void call() = 0;
  virtual void add_batch_to(Fingerprint& fingerprint) const = 0;

  /// Ends a pass, and with it any thread that reads ahead.
  virtual void stop() = 0;

 protected:
  ~Feeder() = default;
};

/// A tuple's members go to several inputs. One input, such as a dict, takes the whole batch.
template <class In, class Batch>
inline constexpr std::index_sequence<> spread{};
template <class... In, TypedTuple Batch>
  requires(sizeof...(In) != 1)
inline constexpr auto spread<Inputs<In...>, Batch> = std::make_index_sequence<Members<Batch>::count>{};

template <class In, class Batch, std::size_t... I>
auto feed(Function<In, Outputs<>>& function, const Batch& examples, std::index_sequence<I...>) {
  if constexpr (sizeof...(I) == 0) {
    function(examples);
  } else {
    function(Members<Batch>::template at<I>(examples)...);
  }
}

/// Naming it reports a batch that does not fit, with the user's line, which a virtual function's error would lack.
template <class In, class Batch>
using FeedResult =
    decltype(feed(std::declval<Function<In, Outputs<>>&>(), std::declval<const Batch&>(), spread<In, Batch>));

template <class In, class Batch>
class FeederOf final : public Feeder {
 public:
  FeederOf(const In& in, const Dataset<Batch>& data) : inputs_(in), data_(data) {}

  std::optional<Index> size() const override { return data_.has_size() ? std::optional(data_.size()) : std::nullopt; }

  bool is_single_pass() const override { return data_.is_single_pass(); }

  [[gnu::cold]] Plan& compile(const Update& roots, const CompileOptions& options) override {
    function_ = tenon::compile(inputs_, outputs(), roots, options);
    return function_.plan();
  }

  Index next_epoch() const override { return data_.next_epoch(); }
  void set_next_epoch(Index number) override { data_.set_next_epoch(number); }

  [[gnu::cold]] void start(Position position, const Group& group) override {
    at_ = data_.shard(group.rank(), group.size()).from(position).begin();
    is_fresh_ = true;
  }

  bool fetch() override {
    if (!std::exchange(is_fresh_, false)) ++at_;
    return at_ != std::default_sentinel;
  }

  void call() override { feed(function_, *at_, spread<In, Batch>); }

  [[gnu::cold]] void add_batch_to(Fingerprint& fingerprint) const override { fingerprint.add_element(*at_); }

  void stop() override { at_ = {}; }

 private:
  const In& inputs_;
  const Dataset<Batch>& data_;
  Function<In, Outputs<>> function_;
  DataIterator<Batch> at_;
  bool is_fresh_ = false;
};

}  // namespace tenon::detail
