/// The temporary file of an atomic replacement, and the removal of those that killed processes left.
///
/// A writer holds an exclusive `flock` on its temporary file, which the kernel releases when the process exits. Only
/// the holder of that lock renames or removes the file.
#pragma once

#include <stdio.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <string>
#include <sys/file.h>
#include <sys/stat.h>

#include <tenon/io/source.hpp>

namespace tenon::detail {

class TemporaryFile {
 public:
  ~TemporaryFile() {
    if (!is_renamed() && is_same_file(file_, path_)) ::unlink(path_.c_str());
  }

  /// Creates `<target>.tenon-<index>.tmp` with the lowest free index. Returns false and sets `errno` on failure.
  [[gnu::cold]] bool create(const std::filesystem::path& target, mode_t mode) {
    remove_stale_files(target);
    for (int index = 0;; ++index) {
      path_ = make_path(target, index);
      if (!file_.open(path_, O_WRONLY | O_CREAT | O_EXCL, mode)) {
        if (errno != EEXIST) return false;
        continue;
      }
      // Between `open` and `flock`, another writer may classify the file as stale. On a file system without locks,
      // no file is classified as stale.
      const bool is_contended = !try_lock(file_) && errno == EWOULDBLOCK;
      if (!is_contended && is_same_file(file_, path_)) return true;
      file_.close();
    }
  }

  /// Returns false and sets `errno` on failure.
  bool rename_to(const std::filesystem::path& target) {
    if (!is_same_file(file_, path_)) {
      errno = ENOENT;
      return false;
    }
    if (::rename(path_.c_str(), target.c_str()) != 0) return false;
    path_.clear();
    ::flock(file_.number(), LOCK_UN);
    return true;
  }

  bool is_renamed() const { return path_.empty(); }
  int get_descriptor() const { return file_.number(); }
  bool close() { return file_.close(); }

 private:
  static constexpr std::size_t max_stem_length = 200;  // the suffix must fit in a name of 255 bytes
  static constexpr int max_index_gap = 32;

  static std::filesystem::path make_path(const std::filesystem::path& target, int index) {
    const std::string stem = target.filename().string().substr(0, max_stem_length);
    return target.parent_path() / join({stem, ".tenon-", index, ".tmp"});
  }

  static bool try_lock(const Descriptor& file) { return ::flock(file.number(), LOCK_EX | LOCK_NB) == 0; }

  static bool is_same_file(const Descriptor& file, const std::filesystem::path& path) {
    struct stat opened{};
    struct stat linked{};
    if (::fstat(file.number(), &opened) != 0 || ::lstat(path.c_str(), &linked) != 0) return false;
    return opened.st_dev == linked.st_dev && opened.st_ino == linked.st_ino;
  }

  /// Probes indices, because listing the directory would make writing n files into it take O(n^2) time.
  /// Concurrent writers that have finished leave gaps in the indices.
  static void remove_stale_files(const std::filesystem::path& target) {
    for (int index = 0, end = max_index_gap; index < end; ++index) {
      const std::filesystem::path path = make_path(target, index);
      Descriptor file;
      if (!file.open(path, O_WRONLY | O_NOFOLLOW | O_NONBLOCK)) continue;
      end = index + 1 + max_index_gap;
      if (try_lock(file) && is_same_file(file, path)) ::unlink(path.c_str());
    }
  }

  std::filesystem::path path_;
  Descriptor file_;
};

}  // namespace tenon::detail
