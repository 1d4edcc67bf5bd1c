// The program of docs/tutorial.md: it learns which of three spirals a point lies on. Usage: tutorial MODEL_FILE
#include <cmath>
#include <iostream>
#include <numbers>
#include <tuple>

#include <tenon/fit.hpp>

using namespace tenon;

namespace {

auto spirals(Index count, std::uint64_t seed) {
  Array<float, batch, 2> points(count);
  Array<int, batch> labels(count);
  Random random(seed);
  for (Index i = 0; i < count; ++i) {
    labels(i) = static_cast<int>(i % 3);
    const double radius = 0.1 + random.uniform();
    const double angle = 4 * radius + labels(i) * 2 * std::numbers::pi / 3 + 0.1 * random.normal();
    points(i, 0) = static_cast<float>(radius * std::cos(angle));
    points(i, 1) = static_cast<float>(radius * std::sin(angle));
  }
  return std::tuple{points, labels};
}

auto model() {
  return dense<32>("fc0") | relu() | dense<32>("fc1") | relu() | dense<3>("out");
}

class Classifier {
 public:
  explicit Classifier(const std::filesystem::path& file) {
    Graph graph;
    const auto guard = graph.as_default_graph();
    const auto point = input<float, 1, 2>("point");
    const Tensor logits = point | model();
    load(file);
    classify_ = compile(inputs(point), outputs(argmax<1>(logits)), {.threads = 1});
    classify_.reserve();
  }

  int operator()(float x, float y) {
    Array<int, 1> answer;
    classify_.run(Array<float, 1, 2>{{x, y}}, answer);
    return answer(0);
  }

 private:
  Function<Inputs<Tensor<float, 1, 2>>, Outputs<Tensor<int, 1>>> classify_;
};

void train(const std::filesystem::path& file) {
  const auto [points, labels] = spirals(3000, 1);

  const auto point = input<float, batch, 2>("point");
  const auto label = target<int, batch>("label");
  const Tensor logits = point | model();
  const auto loss = softmax_cross_entropy(logits, label);
  const Update update = minimize(loss, Adam{.learning_rate = 0.01});

  auto step = compile(inputs(point, label), outputs(loss), update);
  for (int i = 0; i < 3; ++i) std::cout << step(points, labels) << '\n';

  const auto [new_points, new_labels] = spirals(300, 2);
  const auto training = dataset(points, labels).shuffle(1).batch(50);
  const auto validation = dataset(new_points, new_labels).batch(100);
  const Metrics metrics{{"loss", loss}, {"accuracy", accuracy(logits, label)}};
  fit(inputs(point, label), metrics, update, training, validation, {.epochs = 5});
  save(file);
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) throw Error("usage: tutorial MODEL_FILE");
  train(argv[1]);

  Classifier classify(argv[1]);
  const auto [points, labels] = spirals(300, 3);
  int right = 0;
  for (int i = 0; i < 300; ++i) right += classify(points(i, 0), points(i, 1)) == labels(i) ? 1 : 0;
  std::cout << right << " of 300 new points are right\n";
  return right >= 290 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << "tutorial: " << error.what() << '\n';
  return 1;
}
