#include "io/files.hpp"

using namespace tenon;
using namespace support;
using namespace std::string_literals;

namespace {

const std::string three_pairs = "\0\0\x08\2\0\0\0\3\0\0\0\2\1\2\3\4\5\xff"s;
const std::string three_shorts = "\0\0\x0b\1\0\0\0\3\1\2\xff\xfe\0\7"s;

std::filesystem::path write_gzip(const std::filesystem::path& path, const std::string& bytes) {
  gzFile file = gzopen(path.c_str(), "wb");
  gzfwrite(bytes.data(), 1, bytes.size(), file);
  gzclose(file);
  return path;
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(idx, Scratch)

BOOST_AUTO_TEST_CASE(each_type_is_read_as_big_endian) {
  BOOST_TEST(close(read_idx<std::uint8_t, batch, 2>(write_gzip(file, three_pairs)), {1, 2, 3, 4, 5, 255}, 0));
  BOOST_TEST(close(read_idx<int, 3>(as_bytes(three_shorts)), {258, -2, 7}, 0));
  BOOST_TEST(read_idx<int>(as_bytes("\0\0\x09\0\xff"s)).item() == -1);
  BOOST_TEST(read_idx<int>(as_bytes("\0\0\x0c\0\0\1\0\2"s)).item() == 65538);
  BOOST_TEST(read_idx<float>(as_bytes("\0\0\x0d\0\x3f\xc0\0\0"s)).item() == 1.5F);
  BOOST_TEST(read_idx<double>(as_bytes("\0\0\x0e\0\xc0\4\0\0\0\0\0\0"s)).item() == -2.5);
}

BOOST_AUTO_TEST_CASE(the_length_must_match_the_shape) {
  const auto read = [](const std::string& bytes) { return [=] { read_idx(as_bytes(bytes)); }; };
  BOOST_TEST(throws(read(three_pairs.substr(0, 17)), {"cut short"}));
  BOOST_TEST(throws(read(three_pairs + "x"), {"more data", "[3, 2]"}));
  BOOST_TEST(throws(read("\0\0\x08\2\xff\xff\xff\xff\0\0\xff\xff"s), {"cannot hold"}));
  BOOST_TEST(throws(read("hello"), {"not an IDX file"}));
  auto packed = bytes_of(write_gzip(file, three_pairs));
  packed[packed.size() - 6] ^= 1;
  BOOST_TEST(throws([&] { read_idx(packed); }, {"GZIP", "data check"}));
}

BOOST_AUTO_TEST_CASE(two_files_stream_side_by_side_into_a_data_set) {
  using Reader = IdxReader<Array<int, 2>, Array<int>>;
  const auto images = write_gzip(folder / "images", three_pairs);
  const auto data = dataset(Reader(images, write_file(folder / "labels", three_shorts))).batch(2);
  BOOST_TEST(data.size() == 2);
  auto at = data.begin();
  BOOST_TEST(close(std::get<0>(*at), {1, 2, 3, 4}, 0));
  BOOST_TEST(close(std::get<1>(*at), {258, -2}, 0));
  BOOST_TEST(close(std::get<0>(*++at), {5, 255}, 0));
  BOOST_TEST((++at == data.end()));
  BOOST_TEST(
      throws([&] { Reader(images, write_file(file, "\0\0\x08\1\0\0\0\1\1"s)); }, {"has 1 items", "images has 3"}));
}

BOOST_AUTO_TEST_SUITE_END()
