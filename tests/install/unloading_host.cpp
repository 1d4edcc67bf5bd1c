// Trains with a plug-in, closes it, and fails if it is still loaded.
#include <dlfcn.h>

#include <cstdio>
#include <thread>

int main(int, char** arguments) {
  void* plugin = dlopen(arguments[1], RTLD_NOW);
  if (!plugin) {
    std::puts(dlerror());
    return 1;
  }
  // A thread's default graph keeps the plug-in loaded until that thread ends.
  std::thread(reinterpret_cast<float (*)()>(dlsym(plugin, "train"))).join();
  dlclose(plugin);
  if (!dlopen(arguments[1], RTLD_NOW | RTLD_NOLOAD)) return 0;
  std::puts("the plug-in is still loaded");
  return 1;
}
