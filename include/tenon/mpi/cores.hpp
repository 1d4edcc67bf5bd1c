/// Divides a host's cores among the ranks on it.
#pragma once

#include <sched.h>

#include <algorithm>
#include <span>
#include <vector>

#include <tenon/kernels/pool.hpp>
#include <tenon/mpi/session.hpp>

namespace tenon::detail {

/// For each core, 1 if this process may use it.
inline std::vector<int> usable_cores() {
#ifdef __linux__
  std::vector<int> usable(CPU_SETSIZE, 0);
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) != 0) return std::vector<int>(CPU_SETSIZE, 1);
  for (int core = 0; core < CPU_SETSIZE; ++core) usable[core] = CPU_ISSET(core, &cores) ? 1 : 0;
  return usable;
#else
  return std::vector<int>(sysconf(_SC_NPROCESSORS_ONLN), 1);
#endif
}

/// A core counts for an equal part to each of its `users`, so that any binding by the launcher is respected.
inline int share_of_cores(std::span<const int> usable, std::span<const int> users) {
  double share = 1e-6;  // thirds must add up to a whole
  for (std::size_t core = 0; core < usable.size(); ++core) {
    if (usable[core] != 0) share += 1.0 / users[core];
  }
  return std::max(1, static_cast<int>(share));
}

/// Lowers the default number of threads of the functions that are compiled from now on.
inline void share_cores(MPI_Comm communicator) {
  MPI_Comm host = MPI_COMM_NULL;
  MPI_Comm_split_type(communicator, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
  const std::vector<int> usable = usable_cores();
  std::vector<int> users(usable.size());
  MPI_Allreduce(usable.data(), users.data(), static_cast<int>(usable.size()), MPI_INT, MPI_SUM, host);
  MPI_Comm_free(&host);
  thread_limit = std::min<int>(thread_limit, share_of_cores(usable, users));
}

}  // namespace tenon::detail
