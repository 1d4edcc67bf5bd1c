// Writes the same Examples plain and in both compressions, for `tensorflow_test.py`. Usage: for_tensorflow FOLDER
#include <cstdio>
#include <limits>

#include <tenon/features/hash_buckets.hpp>
#include <tenon/io/example.hpp>
#include <tenon/io/tfrecord_writer.hpp>

using namespace tenon;

int main(int argc, char** argv) try {
  if (argc != 2) throw Error("usage: for_tensorflow FOLDER");
  using Limits = std::numeric_limits<std::int64_t>;
  for (const char* name : {"plain", "packed.gz", "packed.zlib"}) {
    TFRecordWriter writer(std::filesystem::path(argv[1]) / name);
    for (int i = 0; i < 2000; ++i) {
      const std::string text = std::string(i % 300, static_cast<char>(i)) + "größe";
      Example example;
      example.add("id", i - 1000).add("extremes", {Limits::min(), Limits::max()});
      example.add("grid", Array<double, 2, 2>{{0, 0.1}, {-2, 1e30}} * i);
      example.add("tags", std::vector<int>(i % 4, i)).add("words", std::vector<std::string>(i % 3));
      example.add("名", text).add("bucket", hash_buckets<1'000'000'007>(StringArray<1>{text}));
      writer.write(example.serialize());
      if (i == 500) writer.flush();
    }
    writer.close();
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
