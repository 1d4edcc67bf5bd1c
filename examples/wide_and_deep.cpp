// Trains a wide-and-deep click model from TFRecord shards, and checks it on a shard that it has not seen.
// The visits are made up: a click depends on the visitor's city, search words, earlier pages and two numbers.
#include <stdlib.h>

#include <cstdio>
#include <filesystem>
#include <string>
#include <vector>

#include <tenon/io.hpp>

using namespace tenon;

namespace {

constexpr int pages = 1'000'000;

/// How much a word, a city or a page draws clicks.
double appeal(const std::string& name) {
  return Random(Random::derive(0, name)).normal();
}

Example make_visit(Random& random) {
  const auto pick = [&](int count) { return static_cast<int>(random.bits() % count); };
  const Array<float, 2> habits{random.normal(), random.normal()};
  const std::string city = "city" + std::to_string(pick(30));
  double score = appeal(city) + habits(0) * habits(1);
  std::vector<std::string> words(pick(4));
  for (std::string& word : words) {
    word = "word" + std::to_string(pick(200));
    score += appeal(word);
  }
  std::vector<int> seen(pick(4));
  for (int& page : seen) {
    page = pick(200) * (pages / 200);
    score += appeal(std::to_string(page));
  }
  return Example()
      .add("habits", habits)
      .add("city", city)
      .add("words", words)
      .add("seen", seen)
      .add("click", score > 0 ? 1.0 : 0.0);
}

std::filesystem::path write_shard(const std::filesystem::path& folder, int number) {
  const std::filesystem::path path = folder / ("visits-" + std::to_string(number) + ".tfrecord.gz");
  Random random(number);
  TFRecordWriter writer(path);
  for (int i = 0; i < 8000; ++i) writer.write(make_visit(random).serialize());
  writer.close();
  return path;
}

/// Returns the accuracy on `held_out`.
double train(const Paths& shards, const Paths& held_out) {
  const auto signatures = dict(field<"habits">(TensorSignature<float, batch, 2>{}),
                               field<"city">(TensorSignature<std::string, batch>{}.with_default("unknown")),
                               field<"words">(SparseSignature<std::string>{}), field<"seen">(SparseSignature<int>{}),
                               field<"click">(TensorSignature<float, batch, 1>{}));
  const auto parse = create_example_parser_from_signatures(signatures);
  const auto in = create_placeholders_from_signatures(signatures);

  const Options from_zero{.initializer = zeros()};
  const auto words = get<"words">(in) | hash_buckets<100'000>();
  const Tensor wide = (words | embedding_bag<100'000, 1, Bag::sum>("wide/words", from_zero)) +
                      (get<"seen">(in) | embedding_bag<pages, 1, Bag::sum>("wide/seen", from_zero));
  const Tensor city = get<"city">(in) | hash_buckets<10'000>() | embedding<10'000, 8>("city");
  const Tensor topic = words | embedding_bag<100'000, 8>("topic");
  const Tensor deep = concat<1>(get<"habits">(in), city, topic) | dense<32>("hidden") | relu() | dense<1>("out");
  const Tensor logit = wide + deep;

  const auto loss = sigmoid_cross_entropy(logit, get<"click">(in));
  auto step = compile(inputs(in), outputs(loss), minimize(loss, Adam{.learning_rate = 0.02}, {.lazy_rows = true}));
  auto predict = compile(inputs(in), outputs(logit));

  const auto visits = dataset(TFRecordReader(shards)).shuffle(1, 4096).batch(128).map(parse).prefetch();
  for (int epoch = 1; epoch <= 4; ++epoch) {
    double total = 0;
    int steps = 0;
    for (const auto& features : visits) {
      total += step(features).item();
      ++steps;
    }
    std::printf("epoch %d: loss %.3f\n", epoch, total / steps);
  }

  double right = 0;
  double count = 0;
  for (const auto& records : TFRecordReader(held_out).batches(1000)) {
    const auto features = parse(records);
    const Array logits = predict(features);
    for (Index i = 0; i < logits.size(); ++i, ++count)
      right += (logits(i, 0) > 0) == (get<"click">(features)(i, 0) > 0);
  }
  return right / count;
}

}  // namespace

int main() try {
  std::string folder = std::filesystem::temp_directory_path() / "tenon-visits-XXXXXX";
  if (!mkdtemp(folder.data())) throw Error("cannot make the folder " + folder);
  const std::vector shards{write_shard(folder, 0), write_shard(folder, 1), write_shard(folder, 2)};
  const double accuracy = train(shards, write_shard(folder, 3));
  std::filesystem::remove_all(folder);
  std::printf("accuracy on new visits: %.1f%%\n", 100 * accuracy);
  // The rule itself, less any one of its four terms, would be right at most 88% of the time.
  return accuracy > 0.92 ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
