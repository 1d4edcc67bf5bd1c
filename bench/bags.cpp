// An Adam step of an embedding bag, on tables of several lengths. A batch is 1,024 bags of about 20 random rows of 64
// floats, and each step takes the next of 16 batches.
#include <vector>

#include <tenon/features.hpp>

#include "harness.hpp"

namespace {

using namespace harness;

template <int Rows>
void time_bag(benchmark::State& state, bool is_lazy) {
  Graph graph;
  const auto guard = graph.as_default_graph();
  const auto ids = sparse_placeholder<int>();
  const auto loss = mean(square(ids | embedding_bag<Rows, 64>("bag")));
  auto step = compile(inputs(ids), outputs(), minimize(loss, Adam{1e-5}, {.lazy_rows = is_lazy}));

  Random random(1);
  std::vector<SparseArray<int>> batches;
  while (batches.size() < 16) {
    std::vector<std::vector<int>> bags(1024);
    for (auto& bag : bags) {
      bag.resize(1 + random.bits() % 39);
      for (int& row : bag) row = static_cast<int>(random.bits() % Rows);
    }
    step(batches.emplace_back(bags));
  }
  std::size_t turn = 0;
  for ([[maybe_unused]] auto iteration : state) step(batches[turn++ % batches.size()]);
}

}  // namespace

int main(int argc, char** argv) try {
  add("lazy/100000", [](benchmark::State& state) { time_bag<100'000>(state, true); });
  add("lazy/1000000", [](benchmark::State& state) { time_bag<1'000'000>(state, true); });
  add("lazy/4000000", [](benchmark::State& state) { time_bag<4'000'000>(state, true); });
  add("whole/1000000", [](benchmark::State& state) { time_bag<1'000'000>(state, false); });
  return run_all(argc, argv);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
