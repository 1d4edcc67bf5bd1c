/// Writes a TFRecord file. On its own, this header needs only zlib and ISA-L.
#pragma once

#include <cstdint>
#include <cstdio>
#include <exception>
#include <filesystem>
#include <new>
#include <string>
#include <string_view>

#include <tenon/io/atomic_file.hpp>
#include <tenon/io/compression.hpp>
#include <tenon/io/tfrecord_format.hpp>

namespace tenon {

/// The file takes its name, and replaces an older one, only at the first `flush` or at `close`. So a program that
/// throws or returns before then leaves nothing that could pass for a whole file.
class TFRecordWriter {
 public:
  explicit TFRecordWriter(const std::filesystem::path& path, Compression compression = Compression::automatic)
      : file_("TFRecordWriter", path) {
    if (compression == Compression::automatic) compression = compression_by_name(path);
    is_compressed_ = compression != Compression::none;
    if (is_compressed_ && deflateInit2(&deflater_, Z_DEFAULT_COMPRESSION, Z_DEFLATED, detail::window_bits(compression),
                                       MAX_MEM_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
      throw std::bad_alloc();
  }

  /// Closes a file that `flush` has published, and discards any other: a destructor cannot tell an early return from
  /// success. It can only print an error, where `close` throws.
  ~TFRecordWriter() {
    try {
      if (state_ == State::open && file_.is_published()) {
        close();
      } else if (state_ == State::open && std::uncaught_exceptions() == exceptions_at_start_) {
        std::fprintf(stderr, "%s: destroyed without close(), so its records are discarded\n", file_.label().c_str());
      }
    } catch (const std::exception& error) {
      std::fprintf(stderr, "%s\n", error.what());
    }
    deflateEnd(&deflater_);
  }

  void write(std::string_view record) {
    require_open();
    if (std::ssize(record) > detail::tfrecord::largest_payload)
      detail::fail({file_.label(), ": a record of ", record.size(), " bytes is above the limit of 2 GiB"});
    const std::uint64_t length = record.size();
    state_ = State::failed;  // remains if an allocation throws, since `pending_` then ends in part of a record
    append_with_checksum(&length, sizeof length);
    append_with_checksum(record.data(), std::ssize(record));
    state_ = State::open;
    if (pending_.size() >= chunk) drain(Z_NO_FLUSH);
  }

  /// Lets other programs read the records so far.
  void flush() {
    require_open();
    drain(Z_SYNC_FLUSH);
    file_.publish();
  }

  /// Finishes the file, and waits until it is on the disk.
  void close() {
    if (state_ == State::closed) return;
    require_open();
    drain(Z_FINISH);
    state_ = State::failed;
    file_.commit();
    state_ = State::closed;
  }

 private:
  enum class State : std::uint8_t { open, closed, failed };

  static constexpr std::size_t chunk = 1 << 16;

  static Compression compression_by_name(const std::filesystem::path& path) {
    if (path.extension() == ".gz") return Compression::gzip;
    return path.extension() == ".zlib" ? Compression::zlib : Compression::none;
  }

  void require_open() const {
    if (state_ == State::closed) detail::fail({file_.label(), ": it is closed"});
    if (state_ == State::failed) detail::fail({file_.label(), ": an earlier write failed, so the file is incomplete"});
  }

  void append_with_checksum(const void* data, Index count) {
    const std::uint32_t checksum = detail::tfrecord::checksum(data, count);
    pending_.append(static_cast<const char*>(data), count);
    pending_.append(reinterpret_cast<const char*>(&checksum), sizeof checksum);
  }

  void drain(int flush_mode) {
    state_ = State::failed;  // remains if a write throws, since the file then ends in part of a record
    if (is_compressed_) {
      write_deflated(flush_mode);
    } else {
      file_.write(pending_);
    }
    pending_.clear();
    state_ = State::open;
  }

  void write_deflated(int flush_mode) {
    std::string packed(chunk, '\0');
    deflater_.next_in = reinterpret_cast<Bytef*>(pending_.data());
    deflater_.avail_in = static_cast<uInt>(pending_.size());
    do {
      deflater_.next_out = reinterpret_cast<Bytef*>(packed.data());
      deflater_.avail_out = chunk;
      deflate(&deflater_, flush_mode);
      file_.write(packed.data(), static_cast<Index>(chunk - deflater_.avail_out));
    } while (deflater_.avail_out == 0);
  }

  detail::AtomicFile file_;
  std::string pending_;
  z_stream deflater_{};
  bool is_compressed_ = false;
  State state_ = State::open;
  int exceptions_at_start_ = std::uncaught_exceptions();
};

}  // namespace tenon
