/// Makes ordinary ranges of file readers. A cursor is one pass: its `next(item)` refills an item, or returns false.
#pragma once

#include <exception>
#include <filesystem>
#include <initializer_list>
#include <iterator>
#include <memory>
#include <ranges>
#include <utility>
#include <vector>

#include <tenon/core/error.hpp>
#include <tenon/core/shared_object.hpp>

namespace tenon {

/// One path, or several to be read in turn.
struct Paths {
  std::vector<std::filesystem::path> all;

  template <std::convertible_to<std::filesystem::path> Path>
  Paths(const Path& path) : all{path} {}

  Paths(std::initializer_list<std::filesystem::path> paths) : all(paths) {}

  template <std::convertible_to<std::filesystem::path> Path>
  Paths(const std::vector<Path>& paths) : all(paths.begin(), paths.end()) {}
};

namespace detail {

template <class Cursor>
class CursorIterator {
 public:
  using value_type = Cursor::Item;
  using difference_type = Index;

  CursorIterator() = default;
  explicit CursorIterator(const Cursor::Recipe& recipe) : state_(detail::make_shared_object<State>(recipe)) { ++*this; }

  const value_type& operator*() const { return state_->item; }
  const value_type* operator->() const { return &state_->item; }

  CursorIterator& operator++() {
    const std::shared_ptr<State> state = std::move(state_);  // so that an error ends the pass
    if (state->cursor.next(state->item)) state_ = state;
    return *this;
  }

  void operator++(int) { ++*this; }
  friend bool operator==(const CursorIterator& at, std::default_sentinel_t) { return !at.state_; }

 private:
  struct State {
    explicit State(const Cursor::Recipe& recipe) : cursor(recipe) {}

    Cursor cursor;
    value_type item{};
  };

  std::shared_ptr<State> state_;
};

/// Each loop reads the files from their start. Loops do not disturb one another, on any threads.
template <class Cursor>
class CursorRange {
 public:
  explicit CursorRange(Cursor::Recipe recipe) : recipe_(std::move(recipe)) {}

  CursorIterator<Cursor> begin() const { return CursorIterator<Cursor>(recipe_); }
  std::default_sentinel_t end() const { return {}; }

 protected:
  const Cursor::Recipe& recipe() const { return recipe_; }

 private:
  Cursor::Recipe recipe_;
};

/// Lists of items, of which the last may be short. An error waits until the items before it are delivered.
template <class Cursor>
class BatchCursor {
 public:
  using Item = std::vector<typename Cursor::Item>;

  struct Recipe {
    Cursor::Recipe source;
    Index size;

    Recipe(const Cursor::Recipe& items, Index count) : source(items), size(count) {
      require_range(size >= 1, "batches", "size", ">= 1", size);
    }
  };

  explicit BatchCursor(const Recipe& recipe) : source_(recipe.source), size_(recipe.size) {}

  bool next(Item& items) {
    Index count = 0;
    try {
      for (; !failure_ && count < size_; ++count) {
        if (count == std::ssize(items)) items.emplace_back();
        if (!source_.next(items[count])) break;
      }
    } catch (const Error&) {
      failure_ = std::current_exception();
    }
    items.resize(count);
    if (count == 0 && failure_) std::rethrow_exception(failure_);
    return count > 0;
  }

 private:
  Cursor source_;
  Index size_;
  std::exception_ptr failure_;
};

/// The items of each file in turn. `File` is a cursor that is built from a path and the options.
template <class File>
class ShardCursor {
 public:
  using Item = File::Item;

  struct Recipe {
    Paths paths;
    File::Options options;

    /// A file that cannot be opened is better reported now than hours into an epoch.
    Recipe(Paths files, File::Options given) : paths(std::move(files)), options(std::move(given)) {
      if (paths.all.empty()) fail({File::reader_name, ": the list of files is empty"});
      for (const auto& path : paths.all) File(path, options);
    }
  };

  explicit ShardCursor(Recipe recipe) : recipe_(std::move(recipe)) {}

  bool next(Item& item) {
    while (!file_ || !file_->next(item)) {
      if (opened_ == recipe_.paths.all.size()) return false;
      file_ = std::make_unique<File>(recipe_.paths.all[opened_++], recipe_.options);
    }
    return true;
  }

 private:
  Recipe recipe_;
  std::size_t opened_ = 0;
  std::unique_ptr<File> file_;
};

}  // namespace detail
}  // namespace tenon
