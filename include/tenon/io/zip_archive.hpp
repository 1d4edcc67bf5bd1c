/// A libzip archive that reads from a `Source` or writes to an `AtomicFile`, without buffering the file in memory.
///
/// libzip's own file source is not used, because it replaces a file without `fsync` and without preserving its owner.
#pragma once

#include <zip.h>

#include <algorithm>
#include <cerrno>
#include <exception>
#include <memory>
#include <new>
#include <string>
#include <string_view>

#include <tenon/io/atomic_file.hpp>

namespace tenon::detail {

template <auto function>
struct FunctionDeleter {
  void operator()(auto* handle) const { function(handle); }
};

using ZipSource = std::unique_ptr<zip_source_t, FunctionDeleter<zip_source_free>>;

class ZipArchive {
 public:
  explicit ZipArchive(const Source& input) : label_(input.label()), input_(&input) { open_archive(ZIP_RDONLY); }
  explicit ZipArchive(AtomicFile& output) : label_(output.label()), output_(&output) { open_archive(ZIP_TRUNCATE); }
  ZipArchive(const ZipArchive&) = delete;
  ZipArchive& operator=(const ZipArchive&) = delete;

  zip_t* get_handle() const { return archive_.get(); }

  /// Compresses and writes the members that were added.
  void write_members() {
    if (zip_close(archive_.get()) != 0) throw_error({zip_strerror(archive_.get())});
    static_cast<void>(archive_.release());
  }

  /// An I/O error takes precedence over `cause`, which is then only libzip's report of the failed callback.
  [[noreturn]] void throw_error(std::initializer_list<FormatArgument> cause) const {
    if (io_error_) std::rethrow_exception(io_error_);
    fail({label_, ": ", join(cause)});
  }

 private:
  void open_archive(int flags) {
    ZipSource source(zip_source_function_create(handle_command, this, nullptr));
    if (!source) throw std::bad_alloc();
    zip_error_t error;
    zip_error_init(&error);
    const std::unique_ptr<zip_error_t, FunctionDeleter<zip_error_fini>> error_guard(&error);
    archive_.reset(zip_open_from_source(source.get(), flags, &error));
    if (!archive_) throw_error({"cannot open it as a zip archive: ", zip_error_strerror(&error)});
    static_cast<void>(source.release());  // the archive owns it
  }

  /// Exceptions must not unwind through libzip.
  static zip_int64_t handle_command(void* context, void* data, zip_uint64_t length, zip_source_cmd_t command) noexcept {
    ZipArchive& self = *static_cast<ZipArchive*>(context);
    try {
      return self.execute_command(data, length, command);
    } catch (...) {
      self.io_error_ = std::current_exception();
      zip_error_set(&self.source_error_, self.input_ ? ZIP_ER_READ : ZIP_ER_WRITE, EIO);
      return -1;
    }
  }

  zip_int64_t execute_command(void* data, zip_uint64_t length, zip_source_cmd_t command) {
    const Index input_size = input_ ? input_->size() : 0;
    switch (command) {
      case ZIP_SOURCE_SUPPORTS:
        return input_ ? ZIP_SOURCE_SUPPORTS_SEEKABLE : ZIP_SOURCE_SUPPORTS_WRITABLE;
      case ZIP_SOURCE_STAT: {
        auto& status = *static_cast<zip_stat_t*>(data);
        status.size = input_size;
        status.valid |= ZIP_STAT_SIZE;
        return sizeof status;
      }
      case ZIP_SOURCE_READ: {
        const auto count = static_cast<Index>(std::min<zip_uint64_t>(length, input_size - read_offset_));
        if (count > 0) input_->read(read_offset_, data, count);
        read_offset_ += count;
        return count;
      }
      case ZIP_SOURCE_SEEK: {
        const Index offset = zip_source_seek_compute_offset(read_offset_, input_size, data, length, &source_error_);
        if (offset < 0) return -1;
        read_offset_ = offset;
        return 0;
      }
      case ZIP_SOURCE_TELL:
        return read_offset_;
      case ZIP_SOURCE_WRITE:
        output_->write(data, static_cast<Index>(length));
        return static_cast<zip_int64_t>(length);
      case ZIP_SOURCE_SEEK_WRITE: {
        const auto& arguments = *static_cast<zip_source_args_seek_t*>(data);
        output_->seek(arguments.offset, arguments.whence);
        return 0;
      }
      case ZIP_SOURCE_TELL_WRITE:
        return output_->seek(0, SEEK_CUR);
      case ZIP_SOURCE_ERROR:
        return zip_error_to_data(&source_error_, data, length);
      default:  // the caller opens, commits and closes the file
        return 0;
    }
  }

  std::string label_;
  const Source* input_ = nullptr;
  AtomicFile* output_ = nullptr;
  Index read_offset_ = 0;
  zip_error_t source_error_{};
  std::exception_ptr io_error_;
  std::unique_ptr<zip_t, FunctionDeleter<zip_discard>> archive_;  // last, since its deleter calls `handle_command`
};

}  // namespace tenon::detail
