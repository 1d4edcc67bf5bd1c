// Needs dependency('tenon-mpi'), and none of tenon-io's libraries.
#include <cstdio>

#include <tenon/mpi.hpp>

int main() try {
  tenon::mpi::Communicator world;
  double count[]{1};
  world.sum(count);
  if (world.rank() == 0) std::printf("%g ranks\n", count[0]);
} catch (const std::exception& error) {
  std::fprintf(stderr, "ranks: %s\n", error.what());
  return 1;
}
