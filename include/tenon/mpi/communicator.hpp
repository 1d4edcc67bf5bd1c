/// `mpi::Communicator`: the ranks that train one model, as a `Group`.
#pragma once

#include <exception>
#include <memory>
#include <span>

#include <tenon/core/shared_object.hpp>
#include <tenon/mpi/cores.hpp>
#include <tenon/mpi/link.hpp>

namespace tenon::mpi {

/// All its ranks make it together, and it must outlive their training. One thread at a time may use it.
class Communicator final : public Group {
 public:
  /// Starts MPI, unless the program has. It works on a duplicate, so its messages never meet the program's.
  explicit Communicator(MPI_Comm ranks = MPI_COMM_WORLD) : link_(detail::make_shared_object<detail::Link>(ranks)) {
    detail::share_cores(link_->communicator());
    const bool forbids_threads = detail::MpiSession::instance().get_thread_level() == MPI_THREAD_SINGLE;
    if (detail::on_any_rank(*link_, forbids_threads && detail::available_threads() > 1)) {
      detail::fail(
          {"Communicator: the thread level is MPI_THREAD_SINGLE, but a rank has several cores and would start "
           "worker threads; request MPI_THREAD_FUNNELED or higher from MPI_Init_thread"});
    }
  }

  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;
  ~Communicator() override { link_->close(std::uncaught_exceptions() > exceptions_at_start_); }

  int rank() const override { return link_->rank(); }
  int size() const override { return link_->size(); }
  void sum(std::span<double> values) override { link_->sum(values); }
  void broadcast(std::span<std::byte> bytes, int root) override { link_->broadcast(bytes, root); }
  bool needs_shared_update() const override { return size() > 1; }

  const std::shared_ptr<detail::Link>& link() const { return link_; }

 private:
  std::shared_ptr<detail::Link> link_;
  int exceptions_at_start_ = std::uncaught_exceptions();
};

}  // namespace tenon::mpi
