/// Mutations that keep a file's lengths, checksums and compression sound, so that most reach the code behind them.
#pragma once

#include <zlib.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include <tenon/io/safetensors_header.hpp>
#include <tenon/io/tfrecord_format.hpp>

extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t room);

namespace fuzz {

using Dice = std::minstd_rand;
using Mutator = std::string (*)(std::string, Dice&);

/// Zero where the file is too short.
template <class T>
T number_at(std::string_view file, std::size_t at) {
  T number{};
  if (at + sizeof number <= file.size()) std::memcpy(&number, &file[at], sizeof number);
  return number;
}

template <class T>
std::string bytes_of(T number) {
  return {reinterpret_cast<const char*>(&number), sizeof number};
}

/// libFuzzer's own mutation.
inline std::string any_change(std::string bytes, Dice&) {
  constexpr std::size_t most_growth = 256;
  const std::size_t size = bytes.size();
  bytes.resize(size + most_growth);
  bytes.resize(LLVMFuzzerMutate(reinterpret_cast<std::uint8_t*>(bytes.data()), size, bytes.size()));
  return bytes;
}

/// Changes either a header that follows its length, or the data after it.
template <class Length, std::size_t Start>
std::string change_header_or_data(std::string file, Dice& dice) {
  constexpr std::size_t header_start = Start + sizeof(Length);
  const std::size_t length = number_at<Length>(file, Start);
  if (file.size() < header_start || length > file.size() - header_start) return any_change(file, dice);
  std::string header = file.substr(header_start, length);
  std::string data = file.substr(header_start + length);
  std::string& part = dice() % 3 == 0 ? data : header;
  part = any_change(part, dice);
  return file.substr(0, Start) + bytes_of(static_cast<Length>(header.size())) + header + data;
}

/// Gives one tensor another dtype or size, and lays all of them out again.
inline std::string change_tensor(const std::string& file, Dice& dice) {
  using tenon::detail::safetensors::types;
  constexpr std::size_t most_bytes = 4096;
  const std::size_t length = number_at<std::uint64_t>(file, 0);
  nlohmann::json header = nlohmann::json::parse(file.substr(8, length));
  const std::string old_data = file.substr(8 + length);
  std::string data;
  for (nlohmann::json& tensor : header) {
    if (!tensor.contains("shape")) continue;
    if (dice() % header.size() == 0) tensor["dtype"] = types[dice() % std::size(types)].name;
    std::size_t bits = std::ranges::find(types, tensor.at("dtype").get<std::string>(),
                                         &std::ranges::range_value_t<decltype(types)>::name) -
                       types;
    bits = bits < std::size(types) ? types[bits].bits : 0;
    for (nlohmann::json& size : tensor["shape"]) {
      if (dice() % (2 * header.size()) == 0) size = dice() % 2 == 0 ? dice() % 5 : std::size_t{1} << dice() % 64;
      bits *= size.get_ref<const std::uint64_t&>();
    }
    const std::size_t start = data.size();
    const std::size_t bytes = std::min(bits / 8, most_bytes);
    data += old_data.substr(tensor.at("data_offsets").at(0).get_ref<const std::uint64_t&>(), bytes);
    data.resize(start + bytes);
    tensor["data_offsets"] = {start, data.size()};
  }
  const std::string text = header.dump();
  return bytes_of<std::uint64_t>(text.size()) + text + data;
}

inline std::string change_safetensors(std::string file, Dice& dice) {
  try {
    if (dice() % 4 == 0) return change_tensor(file, dice);
  } catch (const std::exception&) {
    return any_change(file, dice);  // its header is already past repair
  }
  const std::size_t size = file.size();
  const std::size_t length = number_at<std::uint64_t>(file, 0);
  file = change_header_or_data<std::uint64_t, 0>(file, dice);
  file.resize(size + std::min<std::size_t>(number_at<std::uint64_t>(file, 0), file.size()) - std::min(length, size));
  return file;
}

/// Then corrects the directory's checksum of each member that is not compressed.
inline std::string change_zip(std::string file, Dice& dice) {
  constexpr std::string_view directory_entry = "PK\1\2";
  file = any_change(file, dice);
  for (auto at = file.find(directory_entry); at != file.npos; at = file.find(directory_entry, at + 1)) {
    const std::size_t local = number_at<std::uint32_t>(file, at + 42);
    const std::size_t start =
        local + 30 + number_at<std::uint16_t>(file, local + 26) + number_at<std::uint16_t>(file, local + 28);
    if (at + 46 > file.size() || start > file.size() || number_at<std::uint16_t>(file, at + 10) != 0) continue;
    const std::string member = file.substr(start, number_at<std::uint32_t>(file, at + 20));
    const auto checksum = crc32_z(0, reinterpret_cast<const Bytef*>(member.data()), member.size());
    file.replace(at + 16, 4, bytes_of(static_cast<std::uint32_t>(checksum)));
  }
  return file;
}

/// A TFRecord file's payloads, whatever their checksums.
inline std::vector<std::string> payloads_in(std::string_view file) {
  using namespace tenon::detail::tfrecord;
  std::vector<std::string> payloads;
  while (file.size() >= header_bytes) {
    const std::size_t size = payloads.emplace_back(file.substr(header_bytes, number_at<std::uint64_t>(file, 0))).size();
    file.remove_prefix(std::min(file.size(), header_bytes + size + checksum_bytes));
  }
  return payloads;
}

/// Changes a record, or a copy of one. Now and then a length is wrong, but has the right checksum.
inline std::string change_record(std::string file, Dice& dice) {
  const auto with_checksum = [](const std::string& bytes) {
    return bytes + bytes_of(tenon::detail::tfrecord::checksum(bytes.data(), std::ssize(bytes)));
  };
  std::vector<std::string> payloads = payloads_in(file);
  if (payloads.empty()) payloads.emplace_back();
  if (dice() % 8 == 0) payloads.push_back(payloads.back());
  std::string& chosen = payloads[dice() % payloads.size()];
  chosen = any_change(chosen, dice);
  file.clear();
  for (const std::string& payload : payloads) {
    const std::uint64_t length = dice() % 64 == 0 ? std::uint64_t{1} << dice() % 64 : payload.size();
    file += with_checksum(bytes_of(length)) + with_checksum(payload);
  }
  return file;
}

/// Runs `inflate` or `deflate` once, for as much output as an input may have.
inline std::string through(z_stream& stream, int (*step)(z_streamp, int), int (*end)(z_streamp), std::string input) {
  std::string output(1 << 14, '\0');
  stream.next_in = reinterpret_cast<Bytef*>(input.data());
  stream.avail_in = static_cast<uInt>(input.size());
  stream.next_out = reinterpret_cast<Bytef*>(output.data());
  stream.avail_out = static_cast<uInt>(output.size());
  step(&stream, Z_FINISH);
  output.resize(stream.total_out);
  end(&stream);
  return output;
}

/// Changes what a file holds, compressed or not, and leaves it plain, GZIP or ZLIB.
template <Mutator Change>
std::string inside_compression(std::string file, Dice& dice) {
  constexpr int either_wrapper = MAX_WBITS + 32;
  z_stream unpacker{};
  inflateInit2(&unpacker, either_wrapper);
  const std::string unpacked = through(unpacker, inflate, inflateEnd, file);
  file = Change(unpacked.empty() ? file : unpacked, dice);
  if (dice() % 4 != 0) return file;
  z_stream packer{};
  deflateInit2(&packer, Z_BEST_SPEED, Z_DEFLATED, dice() % 4 == 0 ? MAX_WBITS : MAX_WBITS + 16, 1, Z_DEFAULT_STRATEGY);
  return through(packer, deflate, deflateEnd, file);
}

}  // namespace fuzz
