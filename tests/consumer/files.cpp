// Calls into the libraries behind tenon-io, so that it links only if they are all named.
#include <iostream>

#include <tenon/io.hpp>

using namespace tenon;

int main() try {
  write_npz("labels.npz", {{"labels", Array<int, 4>{0, 1, 1, 0}}}, {.compress = true});
  TFRecordWriter writer("labels.tfrecord.gz");
  writer.write("0110");
  writer.close();
  std::cout << read_npz("labels.npz").at("labels").as<int, 4>() << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
