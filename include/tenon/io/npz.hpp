/// Reads and writes NumPy's `.npz` files: zip archives with a `<key>.npy` for each array.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <tenon/io/npy.hpp>
#include <tenon/io/zip_archive.hpp>

namespace tenon {

struct NpzOptions {
  bool compress = false;
};

namespace detail::npz {

/// The declared size is trusted only up to what DEFLATE can expand the member to. Reading to the end checks the CRC.
inline std::vector<std::byte> decompress_member(const Source& source, const ZipArchive& archive, zip_uint64_t index,
                                                std::string_view name) {
  constexpr zip_uint64_t chunk_size = 1 << 16;
  constexpr zip_uint64_t max_deflate_ratio = 1032;
  zip_t* const handle = archive.get_handle();
  const std::unique_ptr<zip_file_t, FunctionDeleter<zip_fclose>> member(zip_fopen_index(handle, index, 0));
  zip_stat_t declared;
  if (!member || zip_stat_index(handle, index, 0, &declared) != 0)
    archive.throw_error({name, ": ", zip_strerror(handle)});

  const auto compressed_size = std::min<zip_uint64_t>(declared.comp_size, source.size());
  const zip_uint64_t max_ratio = declared.comp_method == ZIP_CM_STORE ? 1 : max_deflate_ratio;
  std::vector<std::byte> bytes;
  bytes.reserve(std::min(declared.size, compressed_size * max_ratio) + chunk_size);
  for (zip_int64_t count = 1; count > 0;) {
    const std::size_t offset = bytes.size();
    if (offset > declared.size) source.refuse({name, ": it exceeds its declared size of ", declared.size, " bytes"});
    bytes.resize(offset + chunk_size);
    count = zip_fread(member.get(), bytes.data() + offset, chunk_size);
    if (count < 0) archive.throw_error({name, ": ", zip_file_strerror(member.get())});
    bytes.resize(offset + count);
  }
  return bytes;
}

/// As in NumPy, a member that is not a `.npy` file yields its bytes.
inline AnyArray parse_member(const Source& member, std::string_view name) {
  if (name.ends_with(".npy") || npy::has_magic(member)) return npy::read(member);
  AnyArray bytes(Unset{}, {member.size()}, dtype<std::uint8_t>, member.label());
  member.read(0, bytes.buffer().data, member.size());
  return bytes;
}

/// Borrows `header` and `values` until the archive is written.
inline void add_member(const ZipArchive& archive, const std::string& name, std::string& header, const Buffer& values,
                       bool compress) {
  constexpr zip_uint32_t deflate_level = 6;          // NumPy's; libzip's default of 9 can take ten times as long
  constexpr zip_uint16_t january_1980 = 1 << 5 | 1;  // a fixed date, so that equal arrays give equal files
  const zip_buffer_fragment_t fragments[]{{reinterpret_cast<zip_uint8_t*>(header.data()), header.size()},
                                          {values.as<zip_uint8_t>(), static_cast<zip_uint64_t>(values.bytes())}};
  ZipSource source(zip_source_buffer_fragment_create(fragments, std::size(fragments), 0, nullptr));
  if (!source) throw std::bad_alloc();

  zip_t* const handle = archive.get_handle();
  const zip_int64_t index = zip_file_add(handle, name.c_str(), source.get(), ZIP_FL_ENC_UTF_8);
  if (index < 0) archive.throw_error({name, ": ", zip_strerror(handle)});
  static_cast<void>(source.release());  // the archive owns it
  const zip_int32_t method = compress ? ZIP_CM_DEFLATE : ZIP_CM_STORE;
  if (zip_set_file_compression(handle, index, method, compress ? deflate_level : 0) != 0 ||
      zip_file_set_dostime(handle, index, 0, january_1980, 0) != 0)
    archive.throw_error({name, ": ", zip_strerror(handle)});
}

inline void write_archive(AtomicFile& file, const NamedArrays& arrays, bool compress) {
  std::deque<std::string> headers;
  ZipArchive archive(file);
  for (const auto& [key, array] : arrays) {
    const Buffer values = array.buffer();
    add_member(archive, key + ".npy", headers.emplace_back(npy::header_for(values)), values, compress);
  }
  archive.write_members();
}

}  // namespace detail::npz

/// Every member, in the archive's order. One of an unsupported dtype throws only when its elements are used.
inline NamedArrays read_npz(const FileOrMemory& from) {
  using namespace detail;
  const Source source("read_npz", from);
  if (source.size() < 2 || source.read_text(0, 2) != "PK") source.refuse({"it is not a zip archive"});
  const ZipArchive archive(source);
  NamedArrays arrays;
  for (zip_int64_t index = 0; index < zip_get_num_entries(archive.get_handle(), 0); ++index) {
    const char* stored_name = zip_get_name(archive.get_handle(), index, ZIP_FL_ENC_GUESS);
    if (!stored_name) archive.throw_error({zip_strerror(archive.get_handle())});
    const std::string name = stored_name;
    if (name.ends_with('/')) continue;  // a directory entry
    const std::string key = name.ends_with(".npy") ? name.substr(0, name.size() - 4) : name;
    if (arrays.contains(key)) source.refuse({"it has the key ", key, " twice"});
    const std::vector<std::byte> bytes = npz::decompress_member(source, archive, index, name);
    arrays.emplace(key, npz::parse_member(Source(source, name, bytes), name));
  }
  return arrays;
}

/// `write_npz(path, {{"images", images}, {"labels", labels}})`
inline void write_npz(const std::filesystem::path& path, const NamedArrays& arrays, const NpzOptions& options = {}) {
  detail::AtomicFile file("write_npz", path);
  if (arrays.empty()) {
    file.write(std::string("PK\5\6").append(18, '\0'));  // only an end record, which libzip does not write
  } else {
    detail::npz::write_archive(file, arrays, options.compress);
  }
  file.commit();
}

}  // namespace tenon
