#include "io/files.hpp"
#include "support/malloc_counter.hpp"

namespace file_limits_test {

using namespace tenon;
using namespace support;
using namespace std::string_literals;

/// `1,1,1`
std::string ones(int count) {
  return count == 1 ? "1" : "1," + ones(count - 1);
}

/// Two variables that hold ones, and one that has no value yet.
struct Weights : FreshGraph {
  Variable<float, 2> first = variable("first", full<2>(1.0F));
  Variable<double, 2> second = variable("second", full<2>(1.0));
  Variable<float, 2> unread = variable<float, 2>("unread", {.initializer = constant(1)});

  bool all_are(double value) const {
    return close(first, {value, value}, 0) && close(second, {value, value}, 0) && close(unread, {value, value}, 0);
  }
};

BOOST_FIXTURE_TEST_SUITE(file_limits, Scratch)

BOOST_AUTO_TEST_CASE(an_array_in_any_format_has_at_most_8_axes) {
  const auto safetensors = [](int rank) {
    const std::string header = R"({"a":{"dtype":"U8","data_offsets":[0,1],"shape":[)" + ones(rank) + "]}}";
    return read_safetensors(safetensors_with(header, "x")).at("a");
  };
  const auto npy = [](int rank) {
    return read_npy(npy_with("{'descr':'|u1','fortran_order':False,'shape':(" + ones(rank) + ")}", "x"));
  };
  const auto idx = [](int rank) {
    std::string bytes{0, 0, 8, static_cast<char>(rank)};
    for (int axis = 0; axis < rank; ++axis) bytes += "\0\0\0\1"s;
    return read_idx(as_bytes(bytes + "x"));
  };
  for (AnyArray (*read)(int) : {+safetensors, +npy, +idx}) {
    BOOST_TEST(read(8).extents().rank == 8);
    BOOST_TEST(throws([&] { read(9); }, {" 8"}));
  }
}

BOOST_AUTO_TEST_CASE(a_safetensors_header_has_at_most_100_megabytes_and_32_levels) {
  const auto claiming = [](std::uint64_t length) { read_metadata(std::as_bytes(std::span(&length, 1))); };
  BOOST_TEST(throws([&] { claiming(100'000'000); }, {"cut short"}));
  BOOST_TEST(throws([&] { claiming(100'000'001); }, {"longer than 100000000"}));

  const auto nested = [](int levels) {
    const std::string lists = std::string(levels - 2, '[') + std::string(levels - 2, ']');
    return read_safetensors(
        safetensors_with(R"({"a":{"dtype":"U8","data_offsets":[0,0],"shape":[0],"x":)" + lists + "}}"));
  };
  BOOST_TEST(nested(32).size() == 1U);
  BOOST_TEST(throws([&] { nested(33); }, {"nested too deeply"}));
}

BOOST_AUTO_TEST_CASE(a_safetensors_header_of_another_structure_is_refused) {
  const auto refuses = [](const std::string& header, std::string_view cause) {
    return throws([&] { read_safetensors(safetensors_with(header)); }, {cause});
  };
  BOOST_TEST(refuses("[{}]", "not a JSON object"));
  BOOST_TEST(refuses(R"({"a":[{"dtype":"U8"},"U8",[0]]})", "no dtype"));
  BOOST_TEST(refuses(R"({"a":{"dtype":["U8"]}})", "no dtype"));
  BOOST_TEST(refuses(R"({"a":{"dtype":"U8","shape":{"n":0}}})", "no list called shape"));
  BOOST_TEST(refuses(R"({"a":{"dtype":"U8","shape":[[0]]}})", "other than a size"));
  BOOST_TEST(refuses(R"({"__metadata__":[]})", "strings to strings"));
}

BOOST_AUTO_TEST_CASE(a_record_has_under_2_gibibytes_and_by_default_256_mebibytes) {
  TFRecordWriter writer(file);
  BOOST_TEST(throws([&] { writer.write({"never read", std::size_t{1} << 31}); }, {"2 GiB"}));
  writer.close();
  BOOST_TEST(throws([&] { TFRecordReader(file, {.max_record_bytes = Index{1} << 31}); }, {"max_record_bytes"}));

  const auto claiming = [&](std::uint64_t length) {
    const std::uint64_t header[]{length, detail::tfrecord::checksum(&length, sizeof length)};
    TFRecordReader(write_file(file, {reinterpret_cast<const char*>(header), sizeof header})).begin();
  };
  BOOST_TEST(throws([&] { claiming(1 << 28); }, {"cut short"}));
  BOOST_TEST(throws([&] { claiming((1 << 28) + 1); }, {"max_record_bytes"}));
}

BOOST_AUTO_TEST_CASE(a_csv_file_s_title_rows_and_numbers_are_bounded) {
  const auto read = [&](const std::string& text) {
    return read_csv(write_file(file, text), AnySignature(dtype<int>, {batch})).extents().size();
  };
  BOOST_TEST(read(std::string(99, '\n') + "feature\n1\n") == 1);
  BOOST_TEST(throws([&] { read(std::string(100, '\n') + "feature\n1\n"); }, {"no header"}));
  BOOST_TEST(read("feature\n1" + std::string((1 << 20) - 1, ' ')) == 1);
  BOOST_TEST(throws([&] { read("feature\n1" + std::string(1 << 20, ' ')); }, {"max_row_bytes"}));
  BOOST_TEST(read("feature\n" + std::string(2000, '0')) == 1);
  BOOST_TEST(throws([&] { read("feature\n" + std::string(2001, '0')); }, {"not a number"}));
}

BOOST_AUTO_TEST_CASE(an_onnx_model_has_under_2_gibibytes) {
  detail::onnx::Model model;
  model.initializers.emplace_back().values = {nullptr, {Index{1} << 29}, dtype<float>};
  BOOST_TEST(throws([&] { detail::onnx::write(file, model); }, {"under 2 GiB"}));
}

BOOST_AUTO_TEST_CASE(a_load_that_runs_out_of_memory_changes_nothing) {
  const auto sevens = full<2>(7.0F);
  write_safetensors(file, {{"first", sevens}, {"second", sevens}, {"unread", sevens}}, {{"epoch", "3"}});
  const auto check = [&](Weights& weights) {
    BOOST_TEST(weights.all_are(1));
    load(file);
    BOOST_TEST(weights.all_are(7));
  };
  BOOST_TEST(with_each_allocation_failing<Weights>([&](Weights&) { load(file); }, check) > 0);
  BOOST_TEST(with_each_allocation_failing<Weights>([&](Weights&) { load_pytorch(file); }, check) > 0);
}

BOOST_AUTO_TEST_CASE(a_save_that_runs_out_of_memory_leaves_a_whole_file) {
  const auto sevens = full<2>(7.0F);
  write_safetensors(file, {{"first", sevens}, {"second", sevens}, {"unread", sevens}});
  const auto check = [&](Weights& weights) {
    load(file);
    BOOST_TEST((weights.all_are(7) || weights.all_are(1)));
    BOOST_TEST(std::distance(std::filesystem::directory_iterator(folder), {}) == 1);
  };
  const SaveOptions options{.metadata = {{"epoch", "3"}}};
  BOOST_TEST(with_each_allocation_failing<Weights>([&](Weights&) { save(file, options); }, check) > 0);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace file_limits_test
