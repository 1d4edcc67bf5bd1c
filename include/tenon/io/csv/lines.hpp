/// The lines of a text file, gzipped or not, as UTF-8. A byte-order mark or the caller gives its encoding.
#pragma once

#include <iconv.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include <tenon/io/csv/options.hpp>
#include <tenon/io/input_stream.hpp>

namespace tenon::detail::csv {

inline constexpr std::string_view invalid_utf8_cause =
    "is not valid UTF-8; save the file as UTF-8, or pass its encoding, as in {.encoding = \"WINDOWS-1252\"}";

class Lines {
 public:
  Lines(std::string_view context, const std::filesystem::path& path, const CsvOptions& options)
      : stream_(context, path), max_line_bytes_(options.max_row_bytes), encoding_(options.encoding) {
    read_chunk(text_);
    if (text_.starts_with("\xEF\xBB\xBF")) begin_ = 3;
    if (text_.starts_with("\xFF\xFE") || text_.starts_with("\xFE\xFF")) encoding_ = "UTF-16";
    if (begin_ > 0 || encoding_.empty()) return;
    const iconv_t opened = iconv_open("UTF-8", encoding_.c_str());
    if (reinterpret_cast<std::intptr_t>(opened) == -1)
      source().refuse({"cannot convert from encoding \"", encoding_, "\": ", last_system_error()});
    converter_.reset(opened);
    encoded_ = std::exchange(text_, {});
  }

  const Source& source() const { return stream_.source(); }

  /// Of the latest line, from 1.
  Index number() const { return number_; }

  /// The next line with its LF, CRLF or CR, until the next call. Empty at the end of the file.
  std::string_view next() {
    Index length = 0;
    for (bool has_more = true;; has_more = refill()) {
      const auto is_break = [](char letter) { return letter == '\n' || letter == '\r'; };
      const std::string_view rest = std::string_view(text_).substr(begin_);
      length = std::find_if(rest.begin() + length, rest.end(), is_break) - rest.begin();
      if (length > max_line_bytes_)
        source().refuse({"line ", number_ + 1, ": it is longer than max_row_bytes, ", max_line_bytes_});
      if (length + 1 >= std::ssize(rest) && has_more) continue;  // a CR needs the byte after it
      const std::string_view line = rest.substr(0, length + (rest.substr(length).starts_with("\r\n") ? 2 : 1));
      begin_ += line.size();
      number_ += line.empty() ? 0 : 1;
      return line;
    }
  }

 private:
  static constexpr Index chunk = 1 << 16;

  bool read_chunk(std::string& to) {
    const Index before = std::ssize(to);
    to.resize(before + chunk);
    to.resize(before + stream_.read(to.data() + before, chunk));
    if (std::ssize(to) == before && !stream_.damage().empty()) source().refuse({stream_.damage()});
    return std::ssize(to) > before;
  }

  bool refill() {
    text_.erase(0, std::exchange(begin_, 0));
    if (!converter_) return read_chunk(text_);
    if (!read_chunk(encoded_) && encoded_.empty()) return false;
    const std::size_t before = text_.size();
    std::size_t unread = encoded_.size();
    std::size_t capacity = 4 * unread;
    text_.resize(before + capacity);
    char* from = encoded_.data();
    char* to = text_.data() + before;
    // iconv stops before a character that is invalid or split by the chunk's end. An invalid one makes no progress.
    iconv(converter_.get(), &from, &unread, &to, &capacity);
    if (unread == encoded_.size()) source().refuse({"line ", number_ + 1, ": it is not valid ", encoding_});
    text_.resize(text_.size() - capacity);
    encoded_.erase(0, encoded_.size() - unread);
    return true;
  }

  InputStream stream_;
  Index max_line_bytes_;
  std::string encoding_;
  std::unique_ptr<std::remove_pointer_t<iconv_t>, int (*)(iconv_t)> converter_{nullptr, iconv_close};
  std::string encoded_;
  std::string text_;
  std::size_t begin_ = 0;
  Index number_ = 0;
};

}  // namespace tenon::detail::csv
