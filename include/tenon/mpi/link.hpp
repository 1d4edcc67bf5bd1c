/// Collective calls on a private copy of a communicator, none of which waits for a rank that has left.
///
/// A rank that leaves tells the next in a ring how many calls it made. If that one has made more, it ends the job.
/// A rank that is killed can tell nobody, and there the launcher ends the job.
#pragma once

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <limits>
#include <memory>
#include <span>
#include <tuple>

#include <tenon/fit/group.hpp>
#include <tenon/mpi/session.hpp>

namespace tenon::detail {

class Link final : public Group, public std::enable_shared_from_this<Link> {
 public:
  /// MPI counts in `int`.
  static constexpr Index most_elements = std::numeric_limits<int>::max();

  struct Pending {
    MPI_Request request = MPI_REQUEST_NULL;
    std::int64_t number = 0;  ///< among this link's calls, from 1

    bool is_done() const { return request == MPI_REQUEST_NULL; }
  };

  explicit Link(MPI_Comm given) {
    MpiSession::instance();
    if (MpiSession::has_ended()) fail({"Communicator: MPI has been finalized"});
    MpiSession::instance().require_permitted_thread();
    if (given == MPI_COMM_NULL) fail({"Communicator: this rank was given MPI_COMM_NULL"});
    int joins_two_groups = 0;
    MPI_Comm_test_inter(given, &joins_two_groups);
    if (joins_two_groups != 0) fail({"Communicator: cannot use an intercommunicator; merge it first"});

    MPI_Comm_dup(given, &communicator_);
    MPI_Comm_set_errhandler(communicator_, MPI_ERRORS_ARE_FATAL);
    MPI_Comm_rank(communicator_, &rank_);
    MPI_Comm_size(communicator_, &size_);
    // `MPI_Finalize` deletes this attribute first, so the link also closes if the program calls that while it is open.
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_closing, &key_, nullptr);
    MPI_Comm_set_attr(MPI_COMM_SELF, key_, this);
  }

  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;
  ~Link() override { close(false); }

  int rank() const override { return rank_; }
  int size() const override { return size_; }
  MPI_Comm communicator() const { return communicator_; }

  void sum(std::span<double> values) override {
    in_pieces(values, [&](double* piece, int count, MPI_Request* request) {
      MPI_Iallreduce(MPI_IN_PLACE, piece, count, MPI_DOUBLE, MPI_SUM, communicator_, request);
    });
  }

  void broadcast(std::span<std::byte> bytes, int root) override {
    in_pieces(bytes, [&](std::byte* piece, int count, MPI_Request* request) {
      MPI_Ibcast(piece, count, MPI_BYTE, root, communicator_, request);
    });
  }

  /// Both buffers are MPI's until the call is done.
  template <Floating T>
  Pending start_sum(const T* own, T* sums, Index count) {
    Pending pending = next_call();
    const MPI_Datatype type = dtype<T> == dtype<float> ? MPI_FLOAT : MPI_DOUBLE;
    MPI_Iallreduce(own, sums, static_cast<int>(count), type, MPI_SUM, communicator_, &pending.request);
    return pending;
  }

  /// Most MPI libraries move data only while they are being called.
  void advance(Pending& pending) const {
    require_open();
    int is_done = 0;
    MPI_Test(&pending.request, &is_done, MPI_STATUS_IGNORE);
  }

  void wait(Pending& pending) {
    constexpr unsigned polls_between_looks = 64;
    for (unsigned polls = 1; !pending.is_done(); ++polls) {
      advance(pending);
      if (polls % polls_between_looks != 0) continue;
      int has_left = 0;
      MPI_Iprobe(previous(), farewell_tag, communicator_, &has_left, MPI_STATUS_IGNORE);
      if (has_left != 0) hear_farewell();
      if (previous_calls_ < pending.number) give_up();
      sched_yield();
    }
  }

  /// After a failure it waits for nobody, so that the program's handler runs at once.
  void close(bool has_failed) {
    if (communicator_ == MPI_COMM_NULL) return;
    has_failed_ = has_failed;
    MPI_Comm_delete_attr(MPI_COMM_SELF, key_);
    MPI_Comm_free_keyval(&key_);
  }

 private:
  static constexpr int farewell_tag = 0;
  static constexpr std::int64_t still_here = std::numeric_limits<std::int64_t>::max();

  int previous() const { return (rank_ + size_ - 1) % size_; }

  void require_open() const {
    if (communicator_ == MPI_COMM_NULL) fail({"mpi: the Communicator has ended; it must outlive the training"});
    MpiSession::instance().require_permitted_thread();
  }

  Pending next_call() {
    require_open();
    return {.number = ++calls_};
  }

  template <class T>
  void in_pieces(std::span<T> values, const auto& start) {
    for (Index at = 0; at < std::ssize(values); at += most_elements) {
      Pending pending = next_call();
      start(values.data() + at, static_cast<int>(std::min(most_elements, std::ssize(values) - at)), &pending.request);
      wait(pending);
    }
  }

  void hear_farewell() {
    MPI_Recv(&previous_calls_, 1, MPI_INT64_T, previous(), farewell_tag, communicator_, MPI_STATUS_IGNORE);
  }

  /// A collective call cannot be cancelled, so there is no going on.
  [[noreturn]] void give_up() const {
    std::fprintf(stderr, "tenon: rank %d has left while rank %d still needs it, so the job ends\n", previous(), rank_);
    ::sleep(1);  // for that rank to print its own error
    MpiSession::abort_job();
  }

  static int on_closing(MPI_Comm, int, void* link, void*) {
    static_cast<Link*>(link)->leave();
    return MPI_SUCCESS;
  }

  void leave() {
    auto calls = std::make_unique<std::int64_t>(calls_);
    MPI_Request farewell = MPI_REQUEST_NULL;
    MPI_Isend(calls.get(), 1, MPI_INT64_T, (rank_ + 1) % size_, farewell_tag, communicator_, &farewell);
    if (has_failed_) {
      // The message and the communicator are left to MPI, which may still be using them.
      MPI_Request_free(&farewell);
      std::ignore = calls.release();
      communicator_ = MPI_COMM_NULL;
      MpiSession::instance().note_failure();
      return;
    }
    if (previous_calls_ == still_here) hear_farewell();
    if (previous_calls_ < calls_) give_up();
    MPI_Wait(&farewell, MPI_STATUS_IGNORE);
    MPI_Comm_free(&communicator_);
  }

  MPI_Comm communicator_ = MPI_COMM_NULL;
  int rank_ = 0;
  int size_ = 1;
  int key_ = MPI_KEYVAL_INVALID;
  std::int64_t calls_ = 0;
  std::int64_t previous_calls_ = still_here;
  bool has_failed_ = false;
};

}  // namespace tenon::detail
