// Writes what viewers_test.py has TensorBoard and Graphviz read. Usage: viewed FOLDER
#include <cstdio>
#include <fstream>

#include "problem.hpp"

using namespace problem;

int main(int argc, char** argv) try {
  if (argc != 2) throw Error("usage: viewed FOLDER");
  const std::filesystem::path folder = argv[1];
  FitOptions options{.epochs = 3, .folder = folder / "run", .if_exists = IfExists::resume, .curve_steps = 4};

  // The first attempt plots steps past the checkpoint that the second resumes, as if it had been killed.
  const std::filesystem::path checkpoint = options.folder / "checkpoint.safetensors";
  options.on_step = [&](FitStatus& status) {
    if (status.history.steps == 9) std::filesystem::copy(checkpoint, folder / "step_8");
    if (status.history.steps == 14) throw std::range_error("a crash");
  };
  try {
    Model().fit(options);
  } catch (const std::range_error&) {
    std::filesystem::rename(folder / "step_8", checkpoint);
    options.on_step = {};
  }
  const Model model;
  for (const Epoch& epoch : model.fit(options).epochs) std::printf("%.9g\n", epoch.validation["loss"]);
  save(folder / "model.safetensors");

  const Tensor named = model.x | layer("<b>\"scope\"</b> \\G", dense<2>("a -> b; &amp; {\\N|é}\n\\"));
  std::ofstream(folder / "graph.dot") << to_dot(named);
} catch (const std::exception& error) {
  std::fprintf(stderr, "viewed: %s\n", error.what());
  return 1;
}
