// A run of twelve steps whose last rank may fail at the seventh. It ends by comparing itself with one process.
#include <csignal>
#include <future>

#include "models.hpp"

namespace models {
namespace {

constexpr Index epochs = 3;
const Adam adam{.learning_rate = cosine_decay(0.02, 12)};

int train(mpi::Communicator& ranks, std::string_view how, const std::filesystem::path& folder) {
  const bool is_faulty = ranks.rank() == ranks.size() - 1;
  Classifier model;
  if (how == "differ" && is_faulty) variable<float, 2>("extra");
  Index first_step = 0;
  const auto on_step = [&](FitStatus& status) {
    if (first_step == 0) first_step = status.history.steps;
    if (!is_faulty || status.history.steps != 7) return;
    if (how == "kill") std::raise(SIGKILL);
    if (how.starts_with("throw")) throw std::runtime_error("the disk is on fire");
  };
  const History history = model.fit(
      minimize(model.loss, mpi::data_parallel(adam, ranks)),
      {.epochs = epochs, .folder = folder, .if_exists = IfExists::resume, .checkpoint_steps = 3, .on_step = on_step});

  Classifier alone;
  const History expected = alone.fit(minimize(alone.loss, adam), {.epochs = epochs});
  const bool matches = support::close(model.values(), alone.values()) &&
                       support::close(history.epochs[1].training.values, expected.epochs[1].training.values);
  std::printf("from step %td: %s\n", first_step, matches ? "matches" : "differs");
  return matches ? 0 : 1;
}

/// A simulation that owns MPI, and whose ranks finalize it and report success whatever happened.
int train_in_host_program(std::string_view how, const std::filesystem::path& folder) {
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
  mpi::Communicator ranks(MPI_COMM_WORLD);
  try {
    train(ranks, how, folder);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "job: %s\n", error.what());
  }
  MPI_Finalize();
  return 0;
}

/// Uses more threads than `level` permits.
int exceed_thread_level(int level) {
  ::setenv("OMP_NUM_THREADS", "2", 1);
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, level, &provided);
  mpi::Communicator ranks;
  double value = 1;
  std::async(std::launch::async, [&] { ranks.sum({&value, 1}); }).get();
  MPI_Finalize();
  return 0;
}

}  // namespace

int run_job(std::string_view how, const std::filesystem::path& folder) {
  if (how == "thread_level_single") return exceed_thread_level(MPI_THREAD_SINGLE);
  if (how == "thread_level_funneled") return exceed_thread_level(MPI_THREAD_FUNNELED);
  if (how.ends_with("in_host")) return train_in_host_program(how, folder);
  mpi::Communicator world;
  return train(world, how, folder);
}

}  // namespace models
