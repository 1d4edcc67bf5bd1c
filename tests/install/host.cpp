// Loads two builds of plugin.cpp. Usage: host FIRST [SECOND FIRST_LOSS SECOND_LOSS]
// With one library it prints the loss. With two it checks that each gives its loss, whatever the other does.
#include <dlfcn.h>

#include <cstdio>
#include <future>
#include <memory>
#include <stdexcept>
#include <string>

namespace {

class Plugin {
 public:
  explicit Plugin(const char* path) : handle_(dlopen(path, RTLD_NOW), dlclose) {
    if (!handle_) throw std::runtime_error(dlerror());
  }

  float train() const { return reinterpret_cast<float (*)()>(dlsym(handle_.get(), "train"))(); }

 private:
  std::unique_ptr<void, int (*)(void*)> handle_;
};

struct Library {
  const char* path;
  float loss_alone;

  void check(const Plugin& plugin) const {
    if (plugin.train() != loss_alone) throw std::runtime_error(std::string(path) + " gave another loss than alone");
  }

  /// On a thread that ends, whose default graph then no longer keeps the library loaded.
  std::future<void> start_check(const Plugin& plugin) const {
    return std::async(std::launch::async, [&] { check(plugin); });
  }
};

void check_together(const Library& staying, const Library& leaving) {
  const Plugin stays(staying.path);
  for (int round = 0; round < 3; ++round) {
    {
      const Plugin leaves(leaving.path);
      leaving.start_check(leaves).get();  // the first to need workers
      auto meanwhile = staying.start_check(stays);
      leaving.start_check(leaves).get();
      meanwhile.get();
    }
    staying.start_check(stays).get();
  }

  // On one thread, where a shared default graph would have the other's names.
  staying.check(stays);
  leaving.check(Plugin(leaving.path));
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc == 2) {
    std::printf("%a\n", Plugin(argv[1]).train());
  } else {
    check_together({argv[1], std::stof(argv[3])}, {argv[2], std::stof(argv[4])});
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "host: %s\n", error.what());
  return 1;
}
