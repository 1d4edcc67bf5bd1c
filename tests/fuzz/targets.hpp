/// What the fuzzer does with one file of each format, and the seeds that the fixtures lack.
#pragma once

#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include <tenon/fit.hpp>
#include <tenon/io.hpp>

#include "mutators.hpp"

namespace fuzz {

using namespace tenon;
using Path = std::filesystem::path;
using File = std::span<const unsigned char>;

/// Anything else that escapes is a finding.
bool succeeds(const auto& action) {
  try {
    action();
    return true;
  } catch (const Error&) {
    return false;
  }
}

inline void require(bool holds, const char* promise) {
  if (!holds) throw std::logic_error(promise);
}

inline std::string_view text_of(File file) {
  return {reinterpret_cast<const char*>(file.data()), file.size()};
}

inline Path write(const Path& path, std::string_view bytes) {
  std::ofstream(path, std::ios::binary) << bytes;
  return path;
}

/// For the readers that take only paths.
inline Path scratch(const char* name) {
  return std::filesystem::temp_directory_path() / name;
}

/// Each conversion reads every element.
inline void convert(const AnyArray& array) {
  if (!array.is_supported()) return;
  if (array.extents().rank == 1 && !array.dtype().is_floating()) succeeds([&] { array.as<int, batch>(); });
  if (array.extents().rank == 2 && array.dtype().is_floating()) succeeds([&] { array.as<float, batch, dim<"n">>(); });
}

inline void safetensors(File file) {
  for (const auto& [name, array] : read_safetensors(file)) convert(array);
}

inline void npy(File file) {
  convert(read_npy(file));
}

inline void npz(File file) {
  for (const auto& [name, array] : read_npz(file)) convert(array);
}

/// The fixture `mlp.safetensors` fits its layers.
struct Model {
  Graph graph;
  DefaultGraphGuard guard{graph};
  Tensor<float, batch, 4> x = input<float, batch, 4>("x");
  Tensor<float> loss = mean(x | dense<3>("0") | dense<2>("2", {.validate_shape = false}));
  Update update = minimize(loss, Adam{});

  std::string bits() const {
    std::string all;
    for (const AnyVariable& variable : get_collection<AnyVariable>(collection::global_variables, graph)) {
      const detail::Buffer values = variable.node()->storage->read();
      all.append(values.as<char>(), values.bytes());
    }
    return all;
  }

  /// Two epochs of two steps, or what the folder's checkpoint leaves of them.
  void train(const Path& folder, Index stop_after = -1) const {
    FitOptions options{.epochs = 2, .keep_best = true, .folder = folder, .if_exists = IfExists::resume};
    options.log = nullptr;
    options.on_step = [&](FitStatus& status) { status.stop = status.history.steps == stop_after; };
    fit(inputs(x), loss, update, dataset(Array<float, 4, 4>{}).batch(2), options);
  }
};

inline void checkpoint(File file) {
  static const Model model;
  const std::string before = model.bits();
  if (succeeds([&] { load(file); }) || succeeds([&] { load_pytorch(file); })) return;
  require(model.bits() == before, "a load that fails changes nothing");
}

inline void run_checkpoint(File file) {
  const Model model;  // a new one, since each `fit` adds nodes to its graph
  const Path folder = scratch("run");
  std::filesystem::remove_all(folder);
  std::filesystem::create_directory(folder);
  write(folder / detail::checkpoint_name, text_of(file));
  model.train(folder);
}

inline void tfrecord(File file) {
  const TFRecordReader reader(write(scratch("records"), text_of(file)));
  for (const std::vector<Record>& some : reader.batches(3)) require(!some.empty(), "a batch has records");
}

/// Takes a TFRecord file, because the parser learns from one record how to read the next.
inline void example(File file) {
  static const auto parsers = [] {
    const auto parser = [](const auto& signatures) { return create_example_parser_from_signatures(signatures); };
    using Sparse = OrderedDict<AnySignature>;
    return std::tuple(parser(dict(field<"x">(TensorSignature<float, batch, 2>{}.with_default({1, 2})),
                                  field<"i">(TensorSignature<int, batch>{}.with_default({3})),
                                  field<"s">(TensorSignature<std::string, batch>{}.with_default({"none"})))),
                      parser(Sparse{{"f", AnySignature::sparse(dtype<double>)},
                                    {"x", AnySignature::sparse(dtype<std::int64_t>)},
                                    {"i", AnySignature::sparse(dtype<int>)},
                                    {"s", AnySignature::sparse(dtype<std::string>)}}));
  }();
  // Each in a block of its exact size, so that a read past its end shows.
  std::vector<std::vector<char>> blocks;
  std::vector<std::string_view> records;
  for (const std::string& payload : payloads_in(text_of(file)))
    records.emplace_back(blocks.emplace_back(payload.begin(), payload.end()).data(), payload.size());
  succeeds([&] { std::get<0>(parsers)(records); });
  std::get<1>(parsers)(records);
}

inline void idx(File file) {
  succeeds([&] { convert(read_idx(file)); });
  const IdxReader<Array<int, batch>> reader(write(scratch("items"), text_of(file)));
  // Items of no elements take no bytes, so a small file may well have billions.
  constexpr Index most_items = 10'000;
  Index items = 0;
  for (auto at = reader.begin(); at != reader.end() && items < most_items; ++at) ++items;
}

inline void csv(File file) {
  const auto signatures = dict(field<"x">(TensorSignature<float, batch, 2>{}.with_default({1, 2})),
                               field<"d">(TensorSignature<double, batch>{}), field<"i">(TensorSignature<int, batch>{}),
                               field<"s">(TensorSignature<std::string, batch>{}));
  const Path path = write(scratch("table"), text_of(file));
  // The size picks the options, so that the input stays an ordinary file.
  if (file.size() % 4 == 0) {
    read_csv(path, TensorSignature<std::int64_t, batch>{}, {.decimal_mark = ',', .columns = {{"feature", {"i"}}}});
  } else {
    read_csv(path, signatures, {.max_row_bytes = file.size() % 4 == 1 ? 64 : 1 << 20});
  }
}

/// Into a folder for each target.
inline void write_seeds(const Path& corpus) {
  using namespace std::string_literals;
  const Model model;
  save(corpus / "checkpoint/saved");
  for (const Index steps : {1, 2, 3}) {
    model.train(scratch("seed_run"), steps);
    std::filesystem::copy(scratch("seed_run") / detail::checkpoint_name,
                          corpus / "run_checkpoint" / std::to_string(steps),
                          std::filesystem::copy_options::overwrite_existing);
  }

  TFRecordWriter writer(corpus / "example/written");
  for (const int i : {1, 300}) writer.write(Example().add("f", {0.5, 2.0}).add("i", i).add("s", "word").serialize());
  writer.close();

  write(corpus / "idx/bytes", "\0\0\x08\2\0\0\0\3\0\0\0\2\1\2\3\4\5\xff"s);
  write(corpus / "idx/floats", "\0\0\x0d\2\0\0\0\1\0\0\0\1\x3f\xc0\0\0"s);

  const std::string plain = "x_0,x_1,d,i,s\n1.5,,-2e3,TRUE,\"a,\"\"b\"\"\nc\"\nNA,+3,\"1,234.5\",3.0,\n";
  std::string wide = "\xFF\xFE";
  for (const char letter : plain) wide += {letter, '\0'};
  write(corpus / "csv/plain", plain);
  write(corpus / "csv/wide", wide);
  write(corpus / "csv/titled",
        "\xEF\xBB\xBFTitle\r\n\r\nS;I;D;x_0;x_1\r\nword;1.000;\xE2\x88\x92"
        "2,5;1,5\xC2\xA0;null\r\n");
}

}  // namespace fuzz
