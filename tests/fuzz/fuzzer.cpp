// One libFuzzer program for all the readers. TENON_FUZZ names the target; TENON_SEEDS, a corpus to write seeds into.
#include <cstdlib>
#include <map>

#include "targets.hpp"

using namespace fuzz;

namespace {

struct Target {
  void (*read)(File);
  Mutator change;
};

const Target& target() {
  static const std::map<std::string, Target> targets{
      {"safetensors", {safetensors, change_safetensors}},
      {"checkpoint", {checkpoint, change_safetensors}},
      {"run_checkpoint", {run_checkpoint, change_safetensors}},
      {"npy", {npy, change_header_or_data<std::uint16_t, 8>}},
      {"npz", {npz, change_zip}},
      {"tfrecord", {tfrecord, inside_compression<change_record>}},
      {"example", {example, change_record}},
      {"idx", {idx, inside_compression<any_change>}},
      {"csv", {csv, inside_compression<any_change>}},
  };
  static const char* const name = std::getenv("TENON_FUZZ");
  static const Target& chosen = targets.at(name ? name : "");
  return chosen;
}

}  // namespace

extern "C" int LLVMFuzzerInitialize(int*, char***) {
  if (const char* corpus = std::getenv("TENON_SEEDS")) {
    write_seeds(corpus);
    std::exit(0);
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  succeeds([&] { target().read({data, size}); });
  return 0;
}

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t room, unsigned seed) {
  Dice dice(seed);
  // Some changes are left unrepaired, for the code that finds such damage.
  if (dice() % 4 == 0) return LLVMFuzzerMutate(data, size, room);
  return target().change({data, data + size}, dice).copy(reinterpret_cast<char*>(data), room);
}
