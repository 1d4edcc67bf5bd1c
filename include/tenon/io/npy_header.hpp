/// The header of a `.npy` file: a magic string, a version, a length, then a Python dict literal.
#pragma once

#include <charconv>
#include <cstdint>
#include <expected>
#include <set>
#include <string>
#include <string_view>

#include <tenon/array/encoding.hpp>
#include <tenon/io/source.hpp>

namespace tenon::detail::npy {

inline constexpr std::string_view magic = "\x93NUMPY";

/// NumPy's letter for each `Dtype::Kind`.
inline constexpr std::string_view kind_letters = "fiub";

struct Header {
  std::expected<Encoding, std::string> encoding;  ///< or why the dtype is unsupported
  bool is_big_endian = false;
  bool is_fortran = false;
  Extents shape;
  Index data_start = 0;
};

inline bool has_magic(const Source& source) {
  return source.size() >= 8 && source.read_text(0, std::ssize(magic)) == magic;
}

class HeaderReader {
 public:
  explicit HeaderReader(const Source& source) : source_(source) {}

  Header read() {
    if (!has_magic(source_)) source_.refuse({"it is not a .npy file"});
    std::uint8_t version[2];
    source_.read(6, version, 2);
    if (version[0] < 1 || version[0] > 3 || version[1] != 0)
      source_.refuse({"its format version is ", version[0], ".", version[1], ", not 1.0, 2.0 or 3.0"});
    const Index length_bytes = version[0] == 1 ? 2 : 4;
    std::uint32_t length = 0;
    source_.read(8, &length, length_bytes);
    const std::string text = source_.read_text(8 + length_bytes, length);
    header_.data_start = 8 + length_bytes + length;
    rest_ = text;
    read_dict();
    return header_;
  }

 private:
  void read_dict() {
    std::set<std::string_view> keys;
    expect("{");
    while (!accept("}")) {
      const std::string_view key = quoted();
      if (!keys.insert(key).second) source_.refuse({"its header has the key ", key, " twice"});
      expect(":");
      read_value(key);
      if (!accept(",") && !rest_.starts_with('}')) expect("}");
    }
    if (keys.size() != 3) source_.refuse({"its header needs the keys descr, fortran_order and shape"});
  }

  void read_value(std::string_view key) {
    if (key == "descr") {
      header_.encoding = accept("[") ? skip_field_list() : read_type(quoted());
    } else if (key == "fortran_order") {
      header_.is_fortran = accept("True");
      if (!header_.is_fortran) expect("False");
    } else if (key == "shape") {
      read_shape();
    } else {
      source_.refuse({"its header has the unknown key ", key});
    }
  }

  std::expected<Encoding, std::string> read_type(const std::string_view descr) {
    std::string_view code = descr;
    header_.is_big_endian = code.starts_with('>');
    if (code.find_first_of("<>|=") == 0) code.remove_prefix(1);
    if (code.starts_with('O')) return std::unexpected("it holds pickled Python objects, which are never read");
    if (code == "f2") return Encoding{dtype<float>, Encoding::Form::float16};
    for (const std::string_view known : {"f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "b1"}) {
      if (code != known) continue;
      const auto kind = static_cast<Dtype::Kind>(kind_letters.find(code[0]));
      return Encoding{Dtype{kind, static_cast<std::uint8_t>(code[1] - '0')}};
    }
    return std::unexpected(join({"its dtype ", descr, " is not supported; floats, integers and bools are"}));
  }

  /// Consumes the fields of a structured dtype, after its opening bracket.
  std::expected<Encoding, std::string> skip_field_list() {
    for (int depth = 1; depth > 0;) {
      rest_.remove_prefix(std::min(rest_.find_first_of("[]'\""), rest_.size()));
      if (accept("[")) {
        ++depth;
      } else if (accept("]")) {
        --depth;
      } else {
        quoted();
      }
    }
    return std::unexpected("structured arrays are not supported");
  }

  void read_shape() {
    expect("(");
    while (!accept(")")) {
      Index size = 0;
      const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), size);
      if (error != std::errc{} || size < 0) source_.refuse({"its shape holds something other than a size"});
      if (header_.shape.rank == max_rank) source_.refuse({"it has over ", max_rank, " axes"});
      header_.shape.push_back(size);
      rest_.remove_prefix(end - rest_.data());
      accept("L");  // Python 2's long integers
      if (!accept(",") && !rest_.starts_with(')')) expect(")");
    }
  }

  std::string_view quoted() {
    const char quote = accept("\"") ? '"' : '\'';
    if (quote == '\'') expect("'");
    const std::string_view text = rest_.substr(0, rest_.find(quote));
    rest_.remove_prefix(text.size());
    expect({&quote, 1});
    return text;
  }

  bool accept(std::string_view token) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) source_.refuse({"its header is damaged: expected ", token});
  }

  const Source& source_;
  std::string_view rest_;
  Header header_;
};

/// Everything before the data, in format 1.0, which has room for any shape of `max_rank` axes.
inline std::string header_for(const Buffer& values) {
  std::string sizes;
  for (const Index size : values.shape) sizes += join({sizes.empty() ? "" : ", ", size});
  if (values.shape.rank == 1) sizes += ',';
  const std::string_view kind = kind_letters.substr(static_cast<std::size_t>(values.dtype.kind), 1);
  std::string dict = join({"{'descr': '", values.dtype.bytes == 1 ? "|" : "<", kind, values.dtype.bytes,
                           "', 'fortran_order': False, 'shape': (", sizes, "), }"});
  constexpr Index prefix = 10;
  const Index length = round_up(prefix + std::ssize(dict) + 1, 64) - prefix;
  dict.resize(length - 1, ' ');
  const std::string version_and_length{1, 0, static_cast<char>(length % 256), static_cast<char>(length / 256)};
  return join({magic, version_and_length, dict, "\n"});
}

}  // namespace tenon::detail::npy
