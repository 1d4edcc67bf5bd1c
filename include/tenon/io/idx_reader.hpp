/// `IdxReader<Items...>`: the items of IDX files one at a time, for files too large to read whole.
#pragma once

#include <array>
#include <filesystem>
#include <memory>
#include <tuple>
#include <utility>

#include <tenon/io/cursor_range.hpp>
#include <tenon/io/idx.hpp>

namespace tenon {
namespace detail::idx {

template <class... Arrays>
class Cursor {
 public:
  static constexpr std::size_t count = sizeof...(Arrays);
  using Item = std::conditional_t<count == 1, std::tuple_element_t<0, std::tuple<Arrays...>>, std::tuple<Arrays...>>;
  using Recipe = std::array<std::filesystem::path, count>;

  explicit Cursor(const Recipe& paths) {
    for (std::size_t i = 0; i < count; ++i) {
      files_[i] = std::make_unique<File>("IdxReader", paths[i]);
      const File& file = *files_[i];
      if (file.shape().rank == 0) file.source().refuse({"it holds one number, and no list of items"});
      if (file.shape()[0] != size())
        file.source().refuse({"it has ", file.shape()[0], " items, but ", paths[0].string(), " has ", size()});
    }
  }

  Index size() const { return files_[0]->shape()[0]; }

  bool next(Item& item) {
    if (done_++ == size()) {
      for (const auto& file : files_) file->require_end();
      return false;
    }
    item = read_items(std::index_sequence_for<Arrays...>{});
    return true;
  }

 private:
  template <std::size_t... I>
  Item read_items(std::index_sequence<I...>) {
    return Item{read_item(*files_[I], static_cast<Arrays*>(nullptr))...};
  }

  template <class T, auto... D>
  static Array<T, D...> read_item(File& file, const Array<T, D...>*) {
    return file.read(file.shape().without(0)).as<T, D...>();
  }

  std::array<std::unique_ptr<File>, count> files_;
  Index done_ = 0;
};

}  // namespace detail::idx

/// `IdxReader<Array<std::uint8_t, 28, 28>, Array<int>>(images, labels)` is a range of tuples. One file gives arrays.
template <Contiguous... Items>
class IdxReader : public detail::CursorRange<detail::idx::Cursor<Items...>> {
  using Cursor = detail::idx::Cursor<Items...>;

 public:
  explicit IdxReader(const std::conditional_t<true, std::filesystem::path, Items>&... paths)
      : detail::CursorRange<Cursor>({paths...}), size_(Cursor(this->recipe()).size()) {}

  Index size() const { return size_; }

 private:
  Index size_;
};

}  // namespace tenon
