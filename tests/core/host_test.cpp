// Tenon inside a host program, with that program's floating-point mode and CPU quota.
#include <fenv.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "support/support.hpp"

using namespace tenon;
using namespace support;

namespace {

struct TrapsEnabled {
  TrapsEnabled() {
    feclearexcept(FE_ALL_EXCEPT);
    feenableexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW);
  }
  ~TrapsEnabled() { fedisableexcept(FE_ALL_EXCEPT); }
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(host, FreshGraph)

BOOST_AUTO_TEST_CASE(valid_inputs_raise_no_floating_point_signal) {
  const TrapsEnabled traps;
  const int enabled = fegetexcept();
  const auto small = full<3>(100.0F);
  const auto large = full<batch, 3>(100.0F, 1001);
  BOOST_TEST(close(elu(small) / small + log1p(small - small), {1, 1, 1}));
  BOOST_TEST(close(mean(elu(large) / large), {1}));
  BOOST_TEST((elu(large) / large)(0, 0) == 1);
  BOOST_TEST(close(softmax(small), {1 / 3.0, 1 / 3.0, 1 / 3.0}));

  const auto x = placeholder<float, batch, 3>();
  const auto loss = mean(sigmoid(x | dense<5>("fc")));
  const float before = eval(loss, feed(x, large)).item();
  BOOST_TEST(close(compile(inputs(x), outputs(loss), minimize(loss, Adam{}))(large), {before}));
  BOOST_TEST(fegetexcept() == enabled);
}

BOOST_AUTO_TEST_CASE(products_of_arrays_flush_denormals_as_compiled_functions_do) {
  const auto denormals = full<2, 2>(1e-40F);
  BOOST_TEST(close(matmul(full<1, 2>(1e30F), denormals), {0, 0}, 0));
  BOOST_TEST(denormals(0, 0) * 1e30F > 0);  // the caller's mode is back
}

BOOST_AUTO_TEST_CASE(the_cpu_quota_is_the_least_of_a_cgroup_and_its_ancestors) {
  const auto root = std::filesystem::temp_directory_path() / ("tenon-cgroup-" + std::to_string(getpid()));
  const auto write_file = [&](const char* path, const char* text) {
    std::filesystem::create_directories((root / path).parent_path());
    std::ofstream(root / path) << text;
  };
  write_file("proc/self/cgroup", "0::/pod/container\n");
  write_file("sys/fs/cgroup/pod/container/cpu.max", "max 100000\n");
  BOOST_TEST(detail::read_cpu_quota(root.string()) > detail::max_threads);
  write_file("sys/fs/cgroup/pod/cpu.max", "250000 100000\n");
  BOOST_TEST(detail::read_cpu_quota(root.string()) == 3);

  // Version 1, in a container that sees its own cgroup as the root.
  write_file("proc/self/cgroup", "5:cpuset:/\n4:cpu,cpuacct:/docker/abc\n");
  write_file("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "200000\n");
  write_file("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  BOOST_TEST(detail::read_cpu_quota(root.string()) == 2);
  std::filesystem::remove_all(root);
}

BOOST_AUTO_TEST_SUITE_END()
