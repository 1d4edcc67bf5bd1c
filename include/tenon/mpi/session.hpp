/// Starts MPI if the program has not, and then also ends it, as the program exits.
#pragma once

// The C++ bindings left the standard in MPI-3.
#ifndef OMPI_SKIP_MPICXX
#define OMPI_SKIP_MPICXX 1
#endif
#ifndef MPICH_SKIP_MPICXX
#define MPICH_SKIP_MPICXX 1
#endif
#include <mpi.h>

#include <cstdio>
#include <cstdlib>

#include <tenon/core/error.hpp>

namespace tenon::detail {

class MpiSession {
 public:
  static MpiSession& instance() {
    static MpiSession session;
    return session;
  }

  MpiSession(const MpiSession&) = delete;
  MpiSession& operator=(const MpiSession&) = delete;

  static bool has_ended() {
    int ended = 0;
    MPI_Finalized(&ended);
    return ended != 0;
  }

  [[noreturn]] static void abort_job() {
    std::fflush(nullptr);
    MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    std::abort();
  }

  /// The level that MPI was initialized with, by the program or by this session.
  int get_thread_level() const { return thread_level_; }

  void require_permitted_thread() const {
    if (thread_level_ >= MPI_THREAD_SERIALIZED) return;
    int is_main_thread = 0;
    MPI_Is_thread_main(&is_main_thread);
    if (is_main_thread != 0) return;
    fail({"mpi: the thread level is ", thread_level_ == MPI_THREAD_SINGLE ? "MPI_THREAD_SINGLE" : "MPI_THREAD_FUNNELED",
          ", so only the thread that initialized MPI may call it; request MPI_THREAD_SERIALIZED from MPI_Init_thread"});
  }

  /// The abort waits for the exit, so that the program's handler can first say what went wrong.
  void note_failure() { has_failed_ = true; }

 private:
  MpiSession() {
    int started = 0;
    MPI_Initialized(&started);
    is_ours_ = started == 0;
    if (is_ours_) {
      MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &thread_level_);
    } else if (!has_ended()) {
      MPI_Query_thread(&thread_level_);
    }
  }

  /// `MPI_Finalize` waits for the other ranks, which after a failure may be waiting for this one.
  ~MpiSession() {
    if (!is_ours_ || has_ended()) return;
    if (has_failed_) abort_job();
    MPI_Finalize();
  }

  int thread_level_ = MPI_THREAD_SINGLE;
  bool is_ours_ = false;
  bool has_failed_ = false;
};

}  // namespace tenon::detail
