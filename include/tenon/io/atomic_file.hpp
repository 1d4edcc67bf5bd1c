/// Replaces a file in one step: after a kill, a power failure or a full disk, it is the old file or the whole new one.
#pragma once

#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <string>
#include <string_view>
#include <sys/stat.h>

#include <tenon/io/temporary_file.hpp>

namespace tenon::detail {

/// Writes in the target's directory, so that the two share a file system. Without `commit` the target is unchanged.
class AtomicFile {
 public:
  [[gnu::cold]] AtomicFile(std::string_view context, const std::filesystem::path& path)
      : label_(join({context, ": ", path.string()})), target_(resolve_symlinks(path)) {
    struct stat old{};
    const bool exists = ::stat(target_.c_str(), &old) == 0;
    if (exists && !S_ISREG(old.st_mode)) fail({label_, ": it is not a regular file"});
    // `rename` checks only the directory's permissions, and would replace a read-only file.
    if (exists && ::access(target_.c_str(), W_OK) != 0) throw_system_error("cannot replace it");
    if (!temporary_.create(target_, exists ? 0600 : 0666)) throw_system_error("cannot create it");
    if (exists) copy_ownership_and_mode(old);
  }

  void write(const void* data, Index count) {
    for (Index done = 0; done < count;) {
      const auto remaining = static_cast<std::size_t>(count - done);
      const ssize_t written = ::write(temporary_.get_descriptor(), static_cast<const char*>(data) + done, remaining);
      if (written < 0 && errno != EINTR) throw_system_error("cannot write it");
      if (written > 0) done += written;
    }
  }

  void write(std::string_view text) { write(text.data(), std::ssize(text)); }

  /// Takes the arguments of `lseek`, and returns the new offset.
  Index seek(Index offset, int whence) {
    const Index result = ::lseek(temporary_.get_descriptor(), offset, whence);
    if (result < 0) throw_system_error("cannot seek in it");
    return result;
  }

  /// Replaces the target now, for a file that others read while it grows.
  void publish() {
    if (!is_published() && !temporary_.rename_to(target_)) throw_system_error("cannot replace it");
  }

  bool is_published() const { return temporary_.is_renamed(); }
  const std::string& label() const { return label_; }

  void commit() {
    if (::fsync(temporary_.get_descriptor()) != 0) throw_system_error("cannot write it");
    publish();  // before `close`, which releases the lock
    if (!temporary_.close()) throw_system_error("it was replaced, but cannot be closed");
    // The rename is durable only once the directory is flushed, which some file systems do not support.
    Descriptor directory;
    if (!directory.open(target_.has_parent_path() ? target_.parent_path() : ".", O_RDONLY)) return;
    if (::fsync(directory.number()) != 0 && errno != EINVAL)
      throw_system_error("it was replaced, but its directory cannot be flushed");
  }

 private:
  /// A symbolic link stays, and the file that it points to is replaced.
  static std::filesystem::path resolve_symlinks(std::filesystem::path path) {
    std::error_code error;
    for (int depth = 0; depth < 40 && std::filesystem::is_symlink(path, error); ++depth)
      path = path.parent_path() / std::filesystem::read_symlink(path, error);
    return path;
  }

  void copy_ownership_and_mode(const struct stat& old) const {
    const int descriptor = temporary_.get_descriptor();
    struct stat created{};
    if (::fstat(descriptor, &created) != 0) throw_system_error("cannot create it");
    const bool differs = created.st_uid != old.st_uid || created.st_gid != old.st_gid;
    if (differs && ::fchown(descriptor, old.st_uid, old.st_gid) != 0) {
      const std::string cause = last_system_error();
      // The gid does not affect access if the group has the same permissions as other users.
      const bool gid_affects_access = (old.st_mode >> 3 & 7) != (old.st_mode & 7);
      if (created.st_uid != old.st_uid || gid_affects_access) {
        fail({label_, ": cannot replace it and preserve its owner (uid ", old.st_uid, ", gid ", old.st_gid,
              "): ", cause, "; remove the file or write to another path"});
      }
    }
    ::fchmod(descriptor, old.st_mode & 0777);  // fails only on a file system without modes
  }

  [[noreturn]] void throw_system_error(std::string_view action) const {
    fail({label_, ": ", action, ": ", last_system_error()});
  }

  std::string label_;
  std::filesystem::path target_;
  TemporaryFile temporary_;
};

}  // namespace tenon::detail
