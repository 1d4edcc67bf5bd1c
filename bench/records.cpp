// Reads and parses a file of Criteo-like Examples, for `records.py`. Usage: records FILE
// Prints a line for each pipeline: its name, its seconds, the records, the sum of their labels, and the peak KiB.
#include <chrono>
#include <cstdio>
#include <map>
#include <string>

#include <tenon/data.hpp>
#include <tenon/io/example_parser.hpp>

#include "peak_memory.hpp"

using namespace tenon;

namespace {

constexpr Index batch_size = 1024;

auto criteo_signatures() {
  std::map<std::string, TensorSignature<float, batch>> counts;
  std::map<std::string, TensorSignature<std::int64_t, batch>> categories;
  for (int i = 1; i <= 13; ++i) counts[detail::join({"I", i})] = {};
  for (int i = 1; i <= 26; ++i) categories[detail::join({"C", i})] = {};
  return dict(field<"counts">(counts), field<"categories">(categories),
              field<"label">(TensorSignature<std::int64_t, batch>{}));
}

void time_pass(const char* name, const auto& batches, const auto& finish) {
  const auto start = std::chrono::steady_clock::now();
  long records = 0;
  long labels = 0;
  for (const auto& each : batches) {
    const auto& features = finish(each);
    records += get<"label">(features).size();
    for (const std::int64_t label : get<"label">(features)) labels += label;
  }
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  std::printf("%s,%f,%ld,%ld,%ld\n", name, elapsed.count(), records, labels, harness::peak_kibibytes());
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) throw Error("usage: records FILE");
  const TFRecordReader reader(argv[1]);
  const auto parse = create_example_parser_from_signatures(criteo_signatures());
  time_pass("one thread", reader.batches(batch_size), parse);
  time_pass("parsing on all cores", reader.batches(batch_size), parse.with_threads(0));
  time_pass("a data set with prefetch", dataset(reader).batch(batch_size).prefetch().map(parse), std::identity{});
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
