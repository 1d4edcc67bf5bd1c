/// Bytes to be read, from a file or from the caller's memory. Every error names where they came from.
#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <concepts>
#include <cstddef>
#include <filesystem>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <sys/stat.h>
#include <system_error>
#include <utility>

#include <tenon/core/bytes.hpp>

namespace tenon {

/// A path, or a file's bytes as `std::byte` or `unsigned char`, such as an array embedded in the program.
struct FileOrMemory {
  std::filesystem::path path;
  std::span<const std::byte> memory;
  bool is_file = false;

  template <std::convertible_to<std::filesystem::path> Path>
  FileOrMemory(const Path& file) : path(file), is_file(true) {}

  template <class Range>
    requires std::convertible_to<const Range&, std::span<const std::byte>> ||
             std::convertible_to<const Range&, std::span<const unsigned char>>
  FileOrMemory(const Range& bytes) : memory(std::as_bytes(std::span(bytes))) {}
};

namespace detail {

inline std::string last_system_error() {
  return std::generic_category().message(errno);
}

/// Owns a file descriptor.
class Descriptor {
 public:
  Descriptor() = default;
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() { close(); }

  bool open(const std::filesystem::path& path, int flags, mode_t mode = 0) {
    close();
    do {
      number_ = ::open(path.c_str(), flags | O_CLOEXEC, mode);
    } while (!is_open() && errno == EINTR);
    return is_open();
  }

  bool close() { return !is_open() || ::close(std::exchange(number_, -1)) == 0; }
  bool is_open() const { return number_ >= 0; }
  int number() const { return number_; }

 private:
  int number_ = -1;
};

/// A file is read, not mapped: if it shrinks meanwhile, or the disk fails, that is an exception and not a signal.
class Source {
 public:
  /// `context` is the function that the user called.
  Source(std::string_view context, const FileOrMemory& from)
      : label_(join({context, ": ", from.is_file ? from.path.string() : "the file in memory"})),
        memory_(from.memory.data()),
        size_(std::ssize(from.memory)) {
    if (!from.is_file) return;
    struct stat status{};
    // Checked first, because opening a FIFO blocks. O_NONBLOCK would instead fail on a file that has a lease.
    if (::stat(from.path.c_str(), &status) == 0 && !S_ISREG(status.st_mode)) refuse({"it is not a regular file"});
    if (!file_.open(from.path, O_RDONLY) || ::fstat(file_.number(), &status) != 0)
      refuse({"cannot open it: ", last_system_error()});
    size_ = status.st_size;
  }

  /// A member of an archive, already unpacked.
  Source(const Source& archive, std::string_view name, std::span<const std::byte> bytes)
      : label_(join({archive.label_, ": ", name})), memory_(bytes.data()), size_(std::ssize(bytes)) {}

  Index size() const { return size_; }
  const std::string& label() const { return label_; }

  /// Several threads may read at once.
  void read(Index offset, void* to, Index count) const {
    require(offset, count);
    if (!file_.is_open()) return copy_bytes(to, memory_ + offset, count);
    for (Index done = 0; done < count;) {
      const auto remaining = static_cast<std::size_t>(count - done);
      const ssize_t got = ::pread(file_.number(), static_cast<std::byte*>(to) + done, remaining, offset + done);
      if (got == 0) refuse({"it shrank while it was being read"});
      if (got < 0 && errno != EINTR) refuse({"cannot read it: ", last_system_error()});
      if (got > 0) done += got;
    }
  }

  std::string read_text(Index offset, Index count) const {
    require(offset, count);
    std::string text(static_cast<std::size_t>(count), '\0');
    read(offset, text.data(), count);
    return text;
  }

  /// Call it before allocating a size that a header declares.
  void require(Index offset, Index count) const {
    if (count > size_ - offset)
      refuse({"it is cut short: it has ", size_, " bytes, and needs ", count, " from byte ", offset, " on"});
  }

  [[noreturn]] void refuse(std::initializer_list<FormatArgument> cause) const { fail({label_, ": ", join(cause)}); }

 private:
  std::string label_;
  Descriptor file_;
  const std::byte* memory_;
  Index size_;
};

}  // namespace detail
}  // namespace tenon
