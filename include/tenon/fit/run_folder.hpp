/// Claims a folder for one run, which never overwrites another's checkpoint unasked.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <sys/file.h>

#include <tenon/fit/curves.hpp>
#include <tenon/fit/options.hpp>

namespace tenon::detail {

inline constexpr std::string_view checkpoint_name = "checkpoint.safetensors";
inline constexpr std::string_view lock_file_name = ".lock";

class RunFolder {
 public:
  [[gnu::cold]] RunFolder(const std::filesystem::path& folder, IfExists if_exists) : folder_(folder) {
    make_folder("fit", folder);
    // NFS shares a lock among hosts only on a regular file that is open for writing. Removing the file would let two
    // runs lock different inodes, so it stays.
    if (!lock_.open(folder / lock_file_name, O_RDWR | O_CREAT, 0666))
      refuse({"cannot open its file ", lock_file_name, ": ", last_system_error()});
    // The lock ends with the process, however that ends. Some network file systems have none.
    if (::flock(lock_.number(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) refuse({"another run is using it"});

    const bool exists = std::filesystem::exists(folder / checkpoint_name);
    if (exists && if_exists == IfExists::refuse) {
      refuse({"it holds an earlier run's checkpoint. Choose another folder, or set if_exists to IfExists::resume or ",
              "IfExists::overwrite"});
    }
    resumes_ = exists && if_exists == IfExists::resume;
    remove_files(folder, join({checkpoint_name, "."}), ".tmp");  // left by a kill during a save
  }

  bool resumes() const { return resumes_; }

  [[gnu::cold]] void remove_event_files() const {
    for (const char* run : {training_events, validation_events}) remove_files(folder_ / run, event_file_prefix, "");
  }

 private:
  [[gnu::cold]] static void remove_files(const std::filesystem::path& folder, std::string_view prefix,
                                         std::string_view suffix) {
    std::error_code missing;
    for (const auto& entry : std::filesystem::directory_iterator(folder, missing)) {
      const std::string name = entry.path().filename().string();
      if (name.starts_with(prefix) && name.ends_with(suffix)) std::filesystem::remove(entry.path());
    }
  }

  [[noreturn]] void refuse(std::initializer_list<FormatArgument> cause) const {
    fail({"fit: ", folder_.string(), ": ", join(cause)});
  }

  std::filesystem::path folder_;
  Descriptor lock_;
  bool resumes_ = false;
};

}  // namespace tenon::detail
