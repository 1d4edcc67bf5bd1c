#include <cmath>
#include <cstdint>

#include "io/expectations.hpp"

using namespace tenon;
using namespace support;

namespace {

void check_array(const AnyArray& array, const json& expected) {
  BOOST_TEST_REQUIRE(json(std::vector(array.extents().begin(), array.extents().end())) == expected.at("shape"));
  detail::with_element_type(array.dtype(), [&]<class T>(T) {
    for (Index i = 0; i < array.extents().size(); ++i)
      BOOST_TEST(is_exactly(array.buffer().as<T>()[i], expected.at("values").at(i)), "element " << i);
  });
}

void check_arrays(const NamedArrays& arrays, const json& expected) {
  BOOST_TEST(arrays.size() == expected.size());
  for (const auto& [name, array] : arrays) check_array(array, expected.at(name));
}

/// Any exception but `Error`, such as `bad_alloc`, fails the test.
void read_damaged_copies(const std::filesystem::path& path, void (*read)(const FileOrMemory&)) {
  const std::vector<unsigned char> sound = bytes_of(path);
  for (std::size_t at = 0; at < sound.size(); ++at) {
    BOOST_CHECK_THROW(read(std::span(sound).first(at)), Error);
    for (const unsigned char value : {0x00, 0x39, 0x7f, 0xff}) {
      std::vector<unsigned char> damaged = sound;
      damaged[at] = value;
      try {
        read(damaged);
      } catch (const Error& error) {
        BOOST_TEST(std::string_view(error.what()).starts_with("read_"));
      }
    }
  }
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(formats, Scratch)

BOOST_AUTO_TEST_CASE(safetensors_fixtures_read_as_the_python_library_reads_them) {
  const json files = expectations("safetensors");
  for (const auto& item : files.items()) {
    const std::string& name = item.key();
    const json& expected = item.value();
    const auto path = fixtures / "safetensors" / name;
    BOOST_TEST_INFO_SCOPE(name);
    if (expected.contains("error") || expected.value("intended", "") == "error" || name == "float8.safetensors") {
      BOOST_TEST(throws([&] { read_safetensors(path); }, {name}));
      continue;
    }
    check_arrays(read_safetensors(path), expected.at("tensors"));
    check_arrays(read_safetensors(bytes_of(path)), expected.at("tensors"));
    BOOST_TEST(json(read_metadata(path)) ==
               (expected.at("metadata").is_null() ? json::object() : expected["metadata"]));

    write_safetensors(file, read_safetensors(path), read_metadata(path));
    check_arrays(read_safetensors(file), expected.at("tensors"));
  }
}

BOOST_AUTO_TEST_CASE(numpy_fixtures_read_as_numpy_reads_them) {
  const std::set<std::string> unsupported{"bytes.npy", "unicode.npy", "complex.npy", "structured.npy"};
  const json files = expectations("npy");
  for (const auto& item : files.items()) {
    const std::string& name = item.key();
    const json& expected = item.value();
    const auto path = fixtures / "npy" / name;
    BOOST_TEST_INFO_SCOPE(name);
    if (expected.contains("error") || unsupported.contains(name)) {
      BOOST_TEST(throws([&] { name.ends_with(".npz") ? void(read_npz(path)) : void(read_npy(path)); }, {name}));
    } else if (name.ends_with(".npy")) {
      check_array(read_npy(path), expected);
      write_npy(file, read_npy(path));
      check_array(read_npy(bytes_of(file)), expected);
    } else {
      check_arrays(read_npz(path), expected.at("arrays"));
      for (const bool compress : {false, true}) {
        write_npz(file, read_npz(path), {.compress = compress});
        check_arrays(read_npz(bytes_of(file)), expected.at("arrays"));
      }
    }
  }
}

BOOST_AUTO_TEST_CASE(written_files_have_the_bytes_that_python_writes) {
  for (const char* name : {"matrix.npy", "scalar.npy", "b1.npy", "u8.npy", "zero_elements.npy"}) {
    write_npy(file, read_npy(fixtures / "npy" / name));
    BOOST_TEST(bytes_of(file) == bytes_of(fixtures / "npy" / name), name);
  }
}

BOOST_AUTO_TEST_CASE(safetensors_are_written_aligned_and_widest_first) {
  write_safetensors(file, {{"a", Array<std::uint8_t, 3>{1, 2, 3}}, {"b", counting<3>()}, {"c", Array<double>(1.0)}});
  const detail::Source source("test", file);
  const auto entries = detail::safetensors::HeaderReader(source).read().entries;
  BOOST_TEST(entries.at("c").offset % 8 == 0);
  BOOST_TEST(entries.at("b").offset == entries.at("c").offset + 8);
  BOOST_TEST(entries.at("a").offset == entries.at("b").offset + 12);
  BOOST_TEST(throws([&] { write_safetensors(file, {{"\xff", counting<3>()}}); }, {"UTF-8"}));
  BOOST_TEST(throws([&] { write_safetensors(file, {{"__metadata__", counting<3>()}}); }, {"is taken"}));
}

BOOST_AUTO_TEST_CASE(a_typed_read_checks_the_shape_and_converts_within_a_family) {
  write_npy(file, counting<2, 3>() + 1);
  BOOST_TEST(close(read_npy<double, batch, 3>(file), {1, 2, 3, 4, 5, 6}, 0));
  BOOST_TEST(throws([&] { read_npy<float, batch, 2>(file); }, {file.string(), "[2, 3]", "[batch, 2]"}));
  BOOST_TEST(throws([&] { read_npy<float, batch, batch>(file); }, {"batch is 2"}));
  BOOST_TEST(throws([&] { read_npy<int, 2, 3>(file); }, {"dtypes differ", "float", "int32"}));
  BOOST_TEST(throws([&] { read_npy<int, 4>(fixtures / "npy/i8.npy"); }, {"does not fit int32"}));
  BOOST_TEST(throws([&] { read_npy<float, 10>(fixtures / "npy/f8.npy"); }, {"does not fit float"}));
  BOOST_TEST(read_npz(fixtures / "npy/stored.npz").at("step").as<int>().item() == 7);
}

BOOST_AUTO_TEST_CASE(a_large_archive_comes_back_whole) {
  const auto values = random_array<float, batch, 7>(1, 20001);
  for (const bool compress : {false, true}) {
    write_npz(file, {{"x", values}}, {.compress = compress});
    BOOST_TEST(close(read_npz(file).at("x").as<float, batch, 7>(), values, 0));
  }
}

BOOST_AUTO_TEST_CASE(an_unsupported_member_of_an_archive_fails_only_when_used) {
  const NamedArrays arrays = read_npz(fixtures / "npy/mixed.npz");
  BOOST_TEST(close(arrays.at("x").as<float, 3>(), {0, 1, 2}, 0));
  BOOST_TEST(arrays.at("README.txt").extents()[0] == 5);
  for (const char* key : {"names", "objects", "records"}) {
    BOOST_TEST((!arrays.at(key).is_supported() && arrays.at(key).extents() == Extents{2}));
    BOOST_TEST(throws([&] { arrays.at(key).as<float, 3>(); }, {"mixed.npz", key}));
  }
  BOOST_TEST(throws([&] { write_npz(file, arrays); }, {"names", "<U3"}));
}

BOOST_AUTO_TEST_CASE(an_archive_is_compressed_at_the_level_that_numpy_uses) {
  Array<std::int64_t, batch> labels(20000);
  Random random(1);
  for (std::int64_t& label : labels) label = static_cast<std::int64_t>(random.bits() % 10);
  write_npy(file, labels);
  const std::vector<unsigned char> member = bytes_of(file);
  const auto get_deflated_size = [&](int level) {
    std::vector<unsigned char> deflated(member.size());
    uLongf size = deflated.size();
    BOOST_REQUIRE(compress2(deflated.data(), &size, member.data(), member.size(), level) == Z_OK);
    return static_cast<Index>(size);
  };
  write_npz(file, {{"x", labels}}, {.compress = true});
  const Index size = std::ssize(bytes_of(file)) - 108;  // without the zip headers
  BOOST_TEST(std::abs(size - get_deflated_size(6)) < std::abs(size - get_deflated_size(9)));
}

BOOST_AUTO_TEST_CASE(copies_of_named_arrays_share_their_elements) {
  const AnyArray array = counting<3>();
  const NamedArrays arrays{{"x", array}};
  BOOST_TEST(arrays.at("x").buffer().data == array.buffer().data);
}

BOOST_AUTO_TEST_CASE(a_header_that_promises_terabytes_gets_no_memory) {
  const auto tensor =
      safetensors_with(R"({"a":{"dtype":"U8","shape":[9000000000000],"data_offsets":[0,9000000000000]}})");
  BOOST_TEST(throws([&] { read_safetensors(tensor); }, {"cut short"}));
  const auto array = npy_with("{'descr':'<f4','fortran_order':False,'shape':(9000000000000,)}");
  BOOST_TEST(throws([&] { read_npy(array); }, {"cut short"}));
  const auto empty = npy_with("{'descr':'<f4','fortran_order':True,'shape':(0,9000000000000,9000000000000)}");
  BOOST_TEST(throws([&] { read_npy(empty); }, {"impossibly large"}));
}

BOOST_AUTO_TEST_CASE(any_cut_or_changed_byte_gives_an_error_or_a_result) {
  read_damaged_copies(fixtures / "safetensors/mlp.safetensors", [](const auto& from) { read_safetensors(from); });
  read_damaged_copies(fixtures / "npy/fortran_3d_big_endian.npy", [](const auto& from) { read_npy(from); });
  read_damaged_copies(fixtures / "npy/compressed.npz", [](const auto& from) { read_npz(from); });
  read_damaged_copies(fixtures / "npy/zip64.npz", [](const auto& from) { read_npz(from); });
}

BOOST_AUTO_TEST_CASE(a_missing_file_or_a_folder_is_named) {
  BOOST_TEST(throws([&] { read_npy(folder / "absent.npy"); }, {"absent.npy", "cannot open"}));
  BOOST_TEST(throws([&] { read_safetensors(folder); }, {folder.string(), "not a regular file"}));
  BOOST_TEST(throws([&] { write_npy(folder, counting<2>()); }, {folder.string(), "not a regular file"}));
  BOOST_TEST(throws([&] { write_npy(folder / "absent/x.npy", counting<2>()); }, {"absent/x.npy", "cannot create"}));
}

BOOST_AUTO_TEST_SUITE_END()
