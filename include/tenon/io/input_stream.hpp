/// Reads a file from its start to its end, through GZIP or ZLIB if it is compressed, in constant memory.
#pragma once

#include <algorithm>
#include <new>
#include <string>
#include <string_view>

#include <tenon/io/compression.hpp>
#include <tenon/io/source.hpp>

namespace tenon::detail {

class InputStream {
 public:
  /// Says from a file's first bytes, at most 16, how it is compressed.
  using Detector = Compression (*)(std::string_view);

  static Compression gzip_or_none(std::string_view start) {
    return start.starts_with("\x1f\x8b") ? Compression::gzip : Compression::none;
  }

  InputStream(std::string_view context, const FileOrMemory& from, Compression compression = Compression::automatic,
              Detector detect = gzip_or_none)
      : source_(context, from), compression_(compression) {
    if (source_.size() == 0) compression_ = Compression::none;
    if (compression_ == Compression::automatic)
      compression_ = detect(source_.read_text(0, std::min<Index>(source_.size(), 16)));
    if (!is_compressed()) return;
    packed_ = Bytes(chunk);
    if (inflateInit2(&inflater_, window_bits(compression_)) != Z_OK) throw std::bad_alloc();
  }

  ~InputStream() { inflateEnd(&inflater_); }

  const Source& source() const { return source_; }
  bool is_compressed() const { return compression_ != Compression::none; }

  /// Gives fewer than `count` bytes only where the data ends or is damaged. `damage` then tells which.
  Index read(void* to, Index count) {
    if (!is_compressed()) return read_stored(to, count);
    Index done = 0;
    while (done < count && damage_.empty() && (is_in_member_ || start_member()))
      done += unpack(static_cast<std::byte*>(to) + done, count - done);
    return done;
  }

  /// What is wrong with the compressed data, or nothing. It is not thrown, so that what precedes it can be used.
  const std::string& damage() const { return damage_; }

 private:
  static constexpr Index chunk = 1 << 16;
  static constexpr Index most_per_call = 1 << 30;  // zlib counts in 32 bits

  Index read_stored(void* to, Index count) {
    count = std::min(count, source_.size() - offset_);
    source_.read(offset_, to, count);
    offset_ += count;
    return count;
  }

  bool has_input() {
    if (inflater_.avail_in == 0) {
      inflater_.next_in = reinterpret_cast<Bytef*>(packed_.data());
      inflater_.avail_in = static_cast<uInt>(read_stored(packed_.data(), chunk));
    }
    return inflater_.avail_in > 0;
  }

  /// Tapes and block devices pad a file with zeros, which gzip ignores after a member.
  void skip_zero_padding() {
    while (has_input() && *inflater_.next_in == 0) {
      ++inflater_.next_in;
      --inflater_.avail_in;
    }
  }

  /// A GZIP file is any number of members, and a ZLIB file exactly one.
  bool start_member() {
    if (inflater_.total_in > 0) skip_zero_padding();
    if (!has_input()) return false;
    if (compression_ == Compression::zlib && inflater_.total_in > 0) {
      damage_ = "bytes follow the end of its ZLIB data";
      return false;
    }
    inflateReset(&inflater_);
    is_in_member_ = true;
    return true;
  }

  Index unpack(std::byte* to, Index count) {
    has_input();  // without input, zlib may still hold output
    const Index capacity = std::min(count, most_per_call);
    inflater_.next_out = reinterpret_cast<Bytef*>(to);
    inflater_.avail_out = static_cast<uInt>(capacity);
    const int status = inflate(&inflater_, Z_NO_FLUSH);
    const char* format = compression_ == Compression::gzip ? "GZIP" : "ZLIB";
    if (status == Z_STREAM_END) {
      is_in_member_ = false;
    } else if (status == Z_BUF_ERROR) {
      damage_ = join({"its ", format, " data is cut short"});
    } else if (status != Z_OK) {
      damage_ = join({"it is not valid ", format, " data: ", inflater_.msg ? inflater_.msg : zError(status)});
    }
    return capacity - inflater_.avail_out;
  }

  Source source_;
  Compression compression_;
  Index offset_ = 0;
  Bytes packed_;
  z_stream inflater_{};
  bool is_in_member_ = false;
  std::string damage_;
};

}  // namespace tenon::detail
