/// Reads TFRecord files, plain or compressed, and verifies every checksum.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <memory>
#include <string>
#include <string_view>

#include <tenon/core/shared_object.hpp>
#include <tenon/io/cursor_range.hpp>
#include <tenon/io/input_stream.hpp>
#include <tenon/io/tfrecord_format.hpp>

namespace tenon {

/// A payload, and where it came from, so that an error can say so even after shuffling.
struct Record {
  std::string bytes;
  std::shared_ptr<const std::string> file;
  Index number = 0;  ///< in its file, from 0

  operator std::string_view() const { return bytes; }
};

struct TFRecordOptions {
  Compression compression = Compression::automatic;

  /// A record that claims more is refused before any of it is read. At most 2 GiB.
  Index max_record_bytes = Index{256} << 20;
};

namespace detail::tfrecord {

template <class T>
T load(const char* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

/// Whether `count` bytes are followed by their checksum.
inline bool is_intact(const char* bytes, Index count) {
  return checksum(bytes, count) == load<std::uint32_t>(bytes + count);
}

/// A plain file's first length can look like either kind of header, so its checksum goes first.
inline Compression detect_compression(std::string_view start) {
  const char* const bytes = std::to_address(start.begin());
  if (std::ssize(start) >= header_bytes && is_intact(bytes, length_bytes)) return Compression::none;
  constexpr int zlib_header_divisor = 31;
  const int first_two = start.size() < 2 ? 0 : std::byteswap(load<std::uint16_t>(bytes));
  if ((first_two >> 8 & 0xf) == Z_DEFLATED && first_two % zlib_header_divisor == 0) return Compression::zlib;
  return InputStream::gzip_or_none(start);
}

class File {
 public:
  using Item = Record;
  using Options = TFRecordOptions;
  static constexpr std::string_view reader_name = "TFRecordReader";

  File(const std::filesystem::path& path, const Options& options)
      : stream_(reader_name, path, options.compression, detect_compression),
        name_(detail::make_shared_object<const std::string>(path.string())),
        limit_(options.max_record_bytes) {
    require_range(limit_ >= 0 && limit_ <= largest_payload, reader_name, "max_record_bytes",
                  join({"from 0 to ", largest_payload}), limit_);
  }

  bool next(Record& record) {
    if (!has(1) && stream_.damage().empty()) return false;
    require(header_bytes);
    if (!is_intact(front(), length_bytes))
      refuse({"the checksum of its length is wrong", number_ == 0 ? "; this may not be a TFRecord file" : ""});
    const auto claimed = load<std::uint64_t>(front());
    if (claimed > static_cast<std::uint64_t>(limit_))
      refuse({"it has ", std::to_string(claimed), " bytes, and max_record_bytes is ", limit_});
    const auto length = static_cast<Index>(claimed);
    const Index whole = header_bytes + length + checksum_bytes;
    require(whole);
    if (!is_intact(front() + header_bytes, length)) refuse({"the checksum of its data is wrong"});

    record.bytes.assign(front() + header_bytes, length);
    if (record.file != name_) record.file = name_;
    record.number = number_++;
    begin_ += whole;
    return true;
  }

 private:
  static constexpr Index chunk = 1 << 17;  // stays in the second-level cache

  const char* front() const { return buffer_.data() + begin_; }

  /// Reads until `count` bytes are in the buffer, which grows only as fast as data really comes.
  bool has(Index count) {
    while (end_ - begin_ < count) {
      copy_bytes(buffer_.data(), front(), end_ - begin_);
      end_ -= std::exchange(begin_, 0);
      if (end_ == std::ssize(buffer_)) buffer_.resize(std::max(chunk, std::min(count, 2 * end_)));
      const Index got = stream_.read(buffer_.data() + end_, std::ssize(buffer_) - end_);
      if (got == 0) return false;
      end_ += got;
    }
    return true;
  }

  void require(Index count) {
    if (has(count)) return;
    if (!stream_.damage().empty()) refuse({stream_.damage()});
    refuse({"it is cut short after ", end_ - begin_, " bytes"});
  }

  [[noreturn]] void refuse(std::initializer_list<FormatArgument> cause) const {
    stream_.source().refuse({"record ", number_, ": ", join(cause)});
  }

  InputStream stream_;
  std::shared_ptr<const std::string> name_;
  Index limit_;
  std::string buffer_;
  Index begin_ = 0;
  Index end_ = 0;
  Index number_ = 0;
};

using Cursor = ShardCursor<File>;

}  // namespace detail::tfrecord

/// A range of the `Record`s of one file, or of several in turn.
class TFRecordReader : public detail::CursorRange<detail::tfrecord::Cursor> {
 public:
  explicit TFRecordReader(const Paths& paths, const TFRecordOptions& options = {}) : CursorRange({paths, options}) {}

  /// A range of `std::vector<Record>`. The last may be short.
  auto batches(Index size) const {
    return detail::CursorRange<detail::BatchCursor<detail::tfrecord::Cursor>>({recipe(), size});
  }
};

}  // namespace tenon
