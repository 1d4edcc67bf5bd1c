#include <fcntl.h>

#include <csignal>
#include <sys/resource.h>

#include "io/expectations.hpp"

using namespace tenon;
using namespace support;

namespace {

struct Outcome {
  std::vector<Record> records;
  std::string error;
};

Outcome read_all(const Paths& paths, const TFRecordOptions& options = {}) {
  Outcome outcome;
  try {
    for (const auto& some : TFRecordReader(paths, options).batches(3))
      outcome.records.insert(outcome.records.end(), some.begin(), some.end());
  } catch (const Error& error) {
    outcome.error = error.what();
  }
  return outcome;
}

std::vector<std::string> payloads(const Outcome& outcome) {
  std::vector<std::string> all;
  for (const Record& record : outcome.records) all.push_back(record.bytes);
  return all;
}

std::string from_hex(const std::string& hex) {
  std::string bytes;
  for (std::size_t i = 0; i < hex.size(); i += 2) bytes += static_cast<char>(std::stoi(hex.substr(i, 2), nullptr, 16));
  return bytes;
}

AnyFeature parse_as(const std::string& name, const json& spec, const std::vector<Record>& records) {
  const Dtype type = spec["dtype"] == "int64"    ? dtype<std::int64_t>
                     : spec["dtype"] == "string" ? dtype<std::string>
                                                 : dtype<float>;
  const auto parse = [&](const auto& signature) {
    return create_example_parser_from_signatures(signature, records, name);
  };
  if (spec["kind"] == "varlen") return parse(AnySignature::sparse(type));
  Dims dims{batch};
  for (const Index size : spec["shape"]) dims.push_back(size);
  const AnySignature signature(type, dims);
  if (!spec.contains("default")) return parse(signature);
  const json values = spec["default"].is_array() ? spec["default"] : json::array({spec["default"]});
  if (type == dtype<std::string>) return parse(signature.with_default(std::vector{from_hex(values[0])}));
  if (type == dtype<float>) return parse(signature.with_default(values.get<std::vector<float>>()));
  return parse(signature.with_default(values.get<std::vector<std::int64_t>>()));
}

void check_feature(const AnyFeature& feature, const json& expected) {
  const Extents& shape = feature.extents();
  const bool is_sparse = expected.contains("indices");
  BOOST_TEST(json(std::vector(shape.begin(), shape.end())) == expected[is_sparse ? "dense_shape" : "shape"]);
  const auto check_values = [&]<class T>(const std::vector<T>& values) {
    BOOST_TEST_REQUIRE(values.size() == expected["values"].size());
    for (std::size_t i = 0; i < values.size(); ++i) {
      if constexpr (Element<T>) {
        BOOST_TEST(is_exactly(values[i], expected["values"][i]));
      } else {
        BOOST_TEST(values[i] == from_hex(expected["values"][i]));
      }
    }
    if (!is_sparse) return;
    using Own = std::conditional_t<Floating<T>, float, T>;
    const auto indices = feature.as(SparseSignature<Own>{}).indices();
    for (Index i = 0; i < indices.extent(0); ++i)
      BOOST_TEST((json{indices(i, 0), indices(i, 1)} == expected["indices"][i]));
  };
  std::visit(check_values, feature.values());
}

void check_parses(const json& file, const std::vector<Record>& records) {
  for (const json& parse : file.value("parses", json::array())) {
    for (const auto& item : parse["spec"].items()) {
      BOOST_TEST_INFO_SCOPE(item.key() << " as " << item.value());
      const auto run = [&] { return parse_as(item.key(), item.value(), records); };
      if (parse.contains("error")) {
        BOOST_TEST(throws(run, {}));
      } else {
        check_feature(run(), parse["result"][item.key()]);
      }
    }
  }
}

/// The cases where protobuf's rules, or a whole read, give something else than TensorFlow does.
void check_intended(const std::string& intended, const Outcome& outcome) {
  const auto x = [&](const auto& signature) {
    return create_example_parser_from_signatures(signature, outcome.records, "x");
  };
  const TensorSignature<int, batch, 2> pair;
  BOOST_TEST(outcome.error.empty() == (intended != "read error"));
  if (intended == "x is [1, 2]") {
    BOOST_TEST(close(x(pair), {1, 2}, 0));
    BOOST_TEST(close(x(SparseSignature<int>{}).values(), {1, 2}, 0));
  } else if (intended == "x is missing") {
    BOOST_TEST(close(x(pair.with_default({7, 8})), {7, 8}, 0));
  } else if (intended == "parse error") {
    BOOST_TEST(throws([&] { x(SparseSignature<float>{}); }, {"not a valid Feature"}));
  } else if (intended != "read error") {
    const auto ids = create_example_parser_from_signatures(TensorSignature<int, batch>{}, outcome.records, "id");
    BOOST_TEST(close(ids, {0, 1, 2, 3, 4, 0, 1, 2, 3, 4}, 0));
  }
}

/// Records whose "id" counts up from `first`.
std::filesystem::path write_ids(const std::filesystem::path& path, std::int64_t first, int count) {
  TFRecordWriter writer(path);
  for (int i = 0; i < count; ++i) writer.write(Example().add("id", first + i).serialize());
  writer.close();
  return path;
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(tfrecord, Scratch)

BOOST_AUTO_TEST_CASE(each_fixture_gives_what_tensorflow_gave) {
  const json files = expectations("tfrecord");
  BOOST_TEST(files.size() == 59U);
  for (const auto& item : files.items()) {
    const std::string& name = item.key();
    const json& expected = item.value();
    BOOST_TEST_INFO_SCOPE(name);
    const Compression stated = expected["compression"] == "GZIP"   ? Compression::gzip
                               : expected["compression"] == "ZLIB" ? Compression::zlib
                                                                   : Compression::none;
    const Outcome outcome = read_all(fixtures / "tfrecord" / name, {stated});
    BOOST_TEST((outcome.error.empty() || outcome.error.find(name + ": record ") != std::string::npos), outcome.error);
    if (name.find("_read_as_") == std::string::npos)
      BOOST_TEST(payloads(read_all(fixtures / "tfrecord" / name)) == payloads(outcome), "detection differs");
    if (expected.contains("intended")) {
      check_intended(expected["intended"], outcome);
      continue;
    }
    BOOST_TEST(outcome.error.empty() != expected.contains("read_error"));
    if (name.starts_with("bad_gzip") || name.starts_with("cut_gzip")) continue;  // the count depends on buffering
    uLong sum = 0;
    for (const Record& record : outcome.records)
      sum = crc32_z(sum, reinterpret_cast<const Bytef*>(record.bytes.data()), record.bytes.size());
    BOOST_TEST(outcome.records.size() == expected["record_count"]);
    BOOST_TEST(sum == expected["payload_crc32"]);
    check_parses(expected, outcome.records);
  }
}

BOOST_AUTO_TEST_CASE(the_writer_gives_tensorflows_bytes_and_compressed_files_read_back) {
  const auto original = fixtures / "tfrecord/raw_payloads.tfrecord";
  std::vector<std::string> records = payloads(read_all(original));
  const auto write = [&](const char* name) {
    TFRecordWriter writer(folder / name);
    for (const std::string& record : records) writer.write(record);
    writer.close();
    return folder / name;
  };
  BOOST_TEST(bytes_of(write("plain")) == bytes_of(original));
  const auto noise = random_array<float, 100'000>(1);
  records.emplace_back(reinterpret_cast<const char*>(noise.data()), 400'000);
  BOOST_TEST(payloads(read_all(write("a.gz"), {Compression::gzip})) == records);
  BOOST_TEST(payloads(read_all(write("a.zlib"), {Compression::zlib})) == records);
}

BOOST_AUTO_TEST_CASE(a_file_appears_at_flush_or_close_and_not_after_a_failure) {
  write_ids(file, 0, 2);
  const auto interrupted = [&] {
    TFRecordWriter writer(file);
    writer.write("lost");
    throw Error("stop");
  };
  BOOST_TEST(throws(interrupted, {"stop"}));
  BOOST_TEST(read_all(file).records.size() == 2U);
  TFRecordWriter writer(file);
  writer.write("first");
  writer.flush();
  BOOST_TEST(payloads(read_all(file)) == std::vector<std::string>{"first"});
  writer.close();
  BOOST_TEST(throws([&] { writer.write("late"); }, {"closed"}));
  BOOST_TEST(std::distance(std::filesystem::directory_iterator(folder), {}) == 1);
}

BOOST_AUTO_TEST_CASE(an_abandoned_writer_leaves_the_old_file_or_none) {
  const auto old_file = write_ids(folder / "old.gz", 0, 100);
  TFRecordWriter(old_file).write("abandoned");
  TFRecordWriter(folder / "new").write("abandoned");
  BOOST_TEST(read_all(old_file).records.size() == 100U);
  BOOST_TEST(std::distance(std::filesystem::directory_iterator(folder), {}) == 1);
  {
    TFRecordWriter writer(old_file);
    writer.flush();
    writer.write("after the flush");
  }
  BOOST_TEST(payloads(read_all(old_file)) == std::vector<std::string>{"after the flush"});
  BOOST_TEST(read_all(old_file).error == "");
}

BOOST_AUTO_TEST_CASE(close_throws_after_a_failed_write) {
  write_ids(file, 0, 2);
  TFRecordWriter writer(file);
  rlimit original_limit{};
  BOOST_REQUIRE(::getrlimit(RLIMIT_FSIZE, &original_limit) == 0);
  const rlimit small_limit{1000, original_limit.rlim_max};
  const auto original_handler = std::signal(SIGXFSZ, SIG_IGN);
  ::setrlimit(RLIMIT_FSIZE, &small_limit);
  const auto write_result = throws([&] { writer.write(std::string(100'000, 'x')); }, {"cannot write"});
  ::setrlimit(RLIMIT_FSIZE, &original_limit);
  std::signal(SIGXFSZ, original_handler);
  BOOST_TEST(write_result);
  BOOST_TEST(throws([&] { writer.close(); }, {"earlier write failed"}));
  BOOST_TEST(read_all(file).records.size() == 2U);
}

BOOST_AUTO_TEST_CASE(zero_padding_after_compressed_data_is_ignored) {
  for (const char* name : {"padded.gz", "padded.zlib"}) {
    const auto path = write_ids(folder / name, 0, 3);
    std::filesystem::resize_file(path, 200'000);  // several input chunks
    BOOST_TEST(read_all(path).records.size() == 3U);
    BOOST_TEST(read_all(path).error == "");
    std::ofstream(path, std::ios::app) << "not padding";
    BOOST_TEST(read_all(path).error.contains("record 3"));
  }
}

BOOST_AUTO_TEST_CASE(a_leased_file_is_read_once_its_lease_is_released) {
  write_ids(file, 0, 3);
  static int lease_descriptor;
  lease_descriptor = ::open(file.c_str(), O_RDWR);
  // The kernel signals the holder when the file is opened again.
  const auto original_handler = std::signal(SIGIO, [](int) { ::fcntl(lease_descriptor, F_SETLEASE, F_UNLCK); });
  BOOST_WARN(::fcntl(lease_descriptor, F_SETLEASE, F_WRLCK) == 0);  // some file systems have no leases
  Index record_count = 0;
  BOOST_CHECK_NO_THROW(record_count = std::ranges::distance(TFRecordReader(file)));
  BOOST_TEST(record_count == 3);
  ::close(lease_descriptor);
  std::signal(SIGIO, original_handler);
}

BOOST_AUTO_TEST_CASE(a_record_above_the_limit_is_refused_by_its_header) {
  const std::uint64_t length = std::uint64_t{1} << 63;
  const std::uint32_t sum = detail::tfrecord::checksum(&length, 8);
  write_file(file,
             std::string(reinterpret_cast<const char*>(&length), 8).append(reinterpret_cast<const char*>(&sum), 4));
  BOOST_TEST(throws([&] { TFRecordReader(file).begin(); }, {"record 0", "9223372036854775808 bytes", "268435456"}));
  const Outcome limited = read_all(fixtures / "tfrecord/basic.tfrecord", {.max_record_bytes = 72});
  BOOST_TEST(limited.records.size() == 3U);
  BOOST_TEST(limited.error.ends_with("record 3: it has 73 bytes, and max_record_bytes is 72"));
  BOOST_TEST(throws([&] { TFRecordReader({file, folder / "absent"}); }, {"absent", "cannot open"}));
}

BOOST_AUTO_TEST_CASE(a_single_signature_reads_one_feature_and_none_is_an_error) {
  const std::vector records{Example().add("feature", 1).add("other", 2).serialize()};
  const TensorSignature<int, batch> one;
  BOOST_TEST(close(create_example_parser_from_signatures(one, records), {1}, 0));
  BOOST_TEST(close(create_example_parser_from_signatures(one, records, "other"), {2}, 0));
  using Map = std::map<std::string, AnySignature>;
  BOOST_TEST(create_example_parser_from_signatures(Map{{"other", one}}, records).at("other").as(one).item() == 2);
  BOOST_TEST(throws([] { create_example_parser_from_signatures(Map{}); }, {"at least one signature"}));
  BOOST_TEST(throws([] { create_example_parser_from_signatures(std::optional<Map>()); }, {"at least one signature"}));
  BOOST_TEST(throws([&] { create_example_parser_from_signatures(std::vector{one, one}); }, {"two signatures"}));
}

BOOST_AUTO_TEST_CASE(parsed_features_have_their_signatures_shapes_and_dtypes) {
  const auto wanted =
      dict(field<"grid">(TensorSignature<int, batch, 2, 50>{}), field<"x">(TensorSignature<double, batch, 100>{}),
           field<"name">(TensorSignature<std::string, batch>{}.with_default("nobody")),
           field<"words">(SparseSignature<std::string>{}), field<"weights">(SparseSignature<double>{}));
  const auto common = Example().add("grid", cast<int>(counting<100>())).add("x", full<100>(0.1));
  const StringArray<2> records{Example(common).add("name", "Ada").add("weights", std::vector<float>()).serialize(),
                               Example(common).add("words", {"", "to", "be"}).add("weights", 0.1).serialize()};
  const auto parsed = create_example_parser_from_signatures(wanted, records);
  BOOST_TEST(tensors_compatible(parsed, wanted));
  BOOST_TEST(get<"grid">(parsed)(1, 1, 2) == 52);
  BOOST_TEST(get<"x">(parsed)(1, 99) == double{0.1F});
  BOOST_TEST(std::ranges::equal(get<"name">(parsed), StringArray<2>{"Ada", "nobody"}));
  BOOST_TEST(std::ranges::equal(get<"words">(parsed).values(), StringArray<3>{"", "to", "be"}));
  BOOST_TEST(close(get<"words">(parsed).indices(), {1, 0, 1, 1, 1, 2}, 0));
  BOOST_TEST((get<"words">(parsed).dense_shape() == Extents{2, 3}));
  BOOST_TEST(get<"weights">(parsed).values().item() == double{0.1F});
}

BOOST_AUTO_TEST_CASE(a_batch_of_changing_layouts_parses_alike_on_any_threads) {
  // Keys that differ in one middle letter, and entries whose sizes come back with other contents.
  const std::string first = "a_rather_long_name_1_of_a_feature";
  const std::string second = "a_rather_long_name_2_of_a_feature";
  std::vector<std::string> records;
  std::vector<double> numbers;
  std::vector<double> ends;
  std::vector<std::string> words;
  for (int i = 0; i < 900; ++i) {
    const std::vector<int> own(i % 5, i * i % 700);
    const std::vector<std::string> texts(i % 3, std::string(i % 4, 'x'));
    records.push_back(Example().add(i % 7 < 4 ? first : second, own).add("w", texts).serialize());
    if (i % 7 < 4) numbers.insert(numbers.end(), own.begin(), own.end());
    ends.push_back(static_cast<double>(numbers.size()));
    words.insert(words.end(), texts.begin(), texts.end());
  }
  const auto parse = create_example_parser_from_signatures(
      std::map<std::string, AnySignature>{{first, SparseSignature<int>{}}, {"w", SparseSignature<std::string>{}}});
  for (const int threads : {1, 3}) {
    const auto parsed = parse.with_threads(threads)(records);
    BOOST_TEST(close(parsed.at(first).as(SparseSignature<int>{}).values(), numbers, 0));
    BOOST_TEST(close(parsed.at(first).as(SparseSignature<int>{}).row_ends(), ends, 0));
    BOOST_TEST((parsed.at("w").values() == FeatureValues(words)));
  }
  records[599] = Example().add("w", 1.5).serialize();
  records[600] = "junk";
  BOOST_TEST(throws([&] { parse.with_threads(3)(records); }, {"record 599 of the batch", "holds floats, not strings"}));
}

BOOST_AUTO_TEST_CASE(a_list_of_examples_is_not_taken_for_an_example_without_features) {
  std::string list;
  protozero::pbf_writer(list).add_message(1, Example().add("feature", -1).serialize());
  const auto parse = create_example_parser_from_signatures(SparseSignature<int>{});
  BOOST_TEST(throws([&] { parse(std::vector{list}); }, {"record 0", "not a valid Example"}));
}

BOOST_AUTO_TEST_CASE(the_example_writer_refuses_what_it_cannot_store) {
  BOOST_TEST(throws([] { Example().add("x", {1.0, 1e300}); }, {"\"x\"", "value 1", "float"}));
  BOOST_TEST(throws([] { Example().add("x", ~std::uint64_t{0}); }, {"\"x\"", "int64"}));
  BOOST_TEST(throws([] { Example().add("\xff", 1); }, {"UTF-8"}));
  BOOST_TEST(throws([] { Example().add("x", true).add("x", 2); }, {"twice"}));
}

BOOST_AUTO_TEST_CASE(shards_make_a_data_set_whose_errors_name_file_record_and_feature) {
  const auto parse = create_example_parser_from_signatures(TensorSignature<int, batch>{}, "id");
  const auto shuffled = [&](const Paths& shards) {
    return dataset(TFRecordReader(shards)).shuffle(1, 8).batch(4).map(parse).prefetch();
  };
  const auto ids_in = [](const auto& batches) {
    std::vector<int> ids;
    for (const auto& some : batches) ids.insert(ids.end(), some.begin(), some.end());
    return ids;
  };
  const auto data =
      shuffled({write_ids(folder / "a", 0, 7), write_ids(folder / "b", 0, 0), write_ids(folder / "c.gz", 7, 11)});
  const std::vector<int> first = ids_in(data.epoch(0));
  BOOST_TEST(std::ranges::is_permutation(first, std::views::iota(0, 18)));
  BOOST_TEST(first != ids_in(data.epoch(1)));
  BOOST_TEST(ids_in(data.from({0, 2})) == std::vector(first.begin() + 8, first.end()));
  BOOST_TEST(ids_in(data.shard(0, 2).epoch(0)).size() + ids_in(data.shard(1, 2).epoch(0)).size() == 18U);

  const auto overflowing = shuffled({folder / "a", write_ids(folder / "large", INT32_MAX - 2, 4)});
  BOOST_TEST(throws([&] { ids_in(overflowing); }, {"large: record 3", "\"id\"", "2147483648 does not fit in int32"}));
}

BOOST_AUTO_TEST_SUITE_END()
