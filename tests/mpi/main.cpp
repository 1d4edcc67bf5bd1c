// With `job HOW FOLDER`, a program that trains. Otherwise the unit tests, which every rank runs in step.
#include "models.hpp"

int main(int argc, char** argv) try {
  if (argc == 4 && std::string_view(argv[1]) == "job") return models::run_job(argv[2], argv[3]);
  return boost::unit_test::unit_test_main([] { return true; }, argc, argv);
} catch (const std::exception& error) {
  std::fprintf(stderr, "job: %s\n", error.what());
  return 1;
}
