// Expressions over arrays beside the same on plain Eigen, and what a graph costs before it runs at speed.
// The argument is the side of the square matrices; `arrays.py` times NumPy on the same.
#include <Eigen/Core>
#include <string>

#include "harness.hpp"
#include "models.hpp"

namespace {

using benchmark::State;
using namespace harness;

constexpr auto side = dim<"side">;
using Square = Array<float, side, side>;
using Row = Array<float, side>;
using EigenSquare = Eigen::Array<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using EigenRow = Eigen::Array<float, 1, Eigen::Dynamic>;

/// Times `result = formula(a, b, row)`.
template <class Result>
void time_formula(State& state, const auto& formula, auto a, auto b, auto row) {
  Result result = formula(a, b, row);
  for ([[maybe_unused]] auto iteration : state) {
    benchmark::DoNotOptimize(a.data());
    result = formula(a, b, row);
    benchmark::DoNotOptimize(result);
  }
}

template <class Result, class EigenResult>
void add_pair(const std::string& name, auto ours, auto eigens) {
  const auto time_ours = [=](State& state) {
    const Index n = state.range(0);
    Random random(1);
    const auto square = [&] { return random_normal_like(Square(n, n), random); };
    time_formula<Result>(state, ours, square(), square(), random_normal_like(Row(n), random));
  };
  const auto time_eigens = [=](State& state) {
    const Index n = state.range(0);
    const auto square = [&] { return EigenSquare(EigenSquare::Random(n, n)); };
    time_formula<EigenResult>(state, eigens, square(), square(), EigenRow(EigenRow::Random(n)));
  };
  for (const Index n : {7, 100, 1000}) {
    add(name, time_ours)->Arg(n);
    add(name + "_on_eigen", time_eigens)->Arg(n);
  }
}

void add_formulas() {
  add_pair<Square, EigenSquare>(
      "fused", [](auto& a, auto& b, auto&) { return 2 * a + b * a; },
      [](auto& a, auto& b, auto&) { return 2 * a + b * a; });
  add_pair<Square, EigenSquare>(
      "broadcast_tanh", [](auto& a, auto&, auto& row) { return tanh(a + row); },
      [](auto& a, auto&, auto& row) { return (a.rowwise() + row).tanh(); });
  add_pair<Row, EigenRow>(
      "column_sums", [](auto& a, auto&, auto&) { return sum<0>(a); },
      [](auto& a, auto&, auto&) { return a.colwise().sum(); });
  add_pair<Row, EigenRow>(
      "row_sums", [](auto& a, auto&, auto&) { return sum<1>(a); },
      [](auto& a, auto&, auto&) { return a.rowwise().sum(); });
  add_pair<Square, EigenSquare>(
      "transpose", [](auto& a, auto&, auto&) { return transpose(a); },
      [](auto& a, auto&, auto&) { return a.transpose(); });
  add_pair<Square, EigenSquare>(
      "matmul", [](auto& a, auto& b, auto&) { return matmul(a, b); },
      [](auto& a, auto& b, auto&) { return a.matrix() * b.matrix(); });
}

/// The cnn of the suite, at batch 1.
struct Model {
  Graph graph;
  decltype(graph.as_default_graph()) guard = graph.as_default_graph();
  Tensor<float, batch, 28, 28, 1> x = input<float, batch, 28, 28, 1>("x");
  Tensor<float, batch, 10> y = models::cnn(x);
  Array<float, batch, 28, 28, 1> image = random_like(x, 1);
};

void add_graph_costs() {
  add("cnn_eval", [](State& state) {
    const Model model;
    for ([[maybe_unused]] auto iteration : state) benchmark::DoNotOptimize(eval(model.y, feed(model.x, model.image)));
  });
  add("cnn_compile", [](State& state) {
    const Model model;
    for ([[maybe_unused]] auto iteration : state) benchmark::DoNotOptimize(compile(inputs(model.x), outputs(model.y)));
  });
  add("cnn_compile_and_first_call", [](State& state) {
    const Model model;
    for ([[maybe_unused]] auto iteration : state)
      benchmark::DoNotOptimize(compile(inputs(model.x), outputs(model.y))(model.image));
  });
}

}  // namespace

int main(int argc, char** argv) try {
  add_formulas();
  add_graph_costs();
  return run_all(argc, argv);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
