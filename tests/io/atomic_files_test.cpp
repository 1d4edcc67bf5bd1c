#include <fcntl.h>
#include <signal.h>

#include <sys/resource.h>
#include <sys/wait.h>
#include <thread>

#include "io/files.hpp"

namespace atomic_files_test {

using namespace tenon;
using namespace support;
namespace fs = std::filesystem;

/// Returns the wait status of a child process that exits with 0 if `action` returns true.
int run_in_child_process(const std::function<bool()>& action) {
  const pid_t child = ::fork();
  if (child == 0) ::_exit(action() ? 0 : 1);
  int status = 0;
  ::waitpid(child, &status, 0);
  return status;
}

int write_with_size_limit(const fs::path& path, void (*on_overflow)(int), const std::function<void()>& write) {
  return run_in_child_process([&] {
    const rlimit limit{1000, 1000};
    ::setrlimit(RLIMIT_FSIZE, &limit);
    ::signal(SIGXFSZ, on_overflow);
    return throws(write, {path.string(), "cannot write"});
  });
}

auto count_files(const fs::path& directory) {
  return std::distance(fs::directory_iterator(directory), {});
}

boost::test_tools::assertion_result is_root(boost::unit_test::test_unit_id) {
  return ::geteuid() == 0;
}

BOOST_FIXTURE_TEST_SUITE(atomic_files, Scratch)

BOOST_AUTO_TEST_CASE(a_full_disk_or_a_kill_leaves_the_last_file) {
  const auto weights = variable("W", counting<1000>());
  save(file);
  const auto expected = bytes_of(file);
  set_value(weights, full<1000>(1.0f));
  const std::function<void()> writers[]{[&] { save(file); }, [&] { write_npz(file, {{"W", counting<1000>()}}); }};
  for (const auto& write : writers) {
    BOOST_TEST(write_with_size_limit(file, SIG_IGN, write) == 0);
    BOOST_TEST(count_files(folder) == 1);

    const int status = write_with_size_limit(file, [](int) { ::raise(SIGKILL); }, write);
    BOOST_TEST(WIFSIGNALED(status));
    BOOST_TEST(count_files(folder) == 2);
    BOOST_TEST(bytes_of(file) == expected);
  }
}

BOOST_AUTO_TEST_CASE(a_save_removes_the_temporary_files_of_killed_writers_only) {
  variable<float, 2>("W");
  std::optional<detail::AtomicFile> cancelled_writer(std::in_place, "test", file);
  detail::AtomicFile live_writer("test", file);
  live_writer.write("live");
  run_in_child_process([&] {
    const detail::AtomicFile first("test", file);
    const detail::AtomicFile second("test", file);
    return ::raise(SIGKILL) == 0;
  });
  cancelled_writer.reset();  // leaves a gap in the indices
  BOOST_TEST(count_files(folder) == 3);

  save(file);
  BOOST_TEST(count_files(folder) == 2);
  live_writer.commit();
  BOOST_TEST(bytes_of(file) == as_bytes("live"));
  BOOST_TEST(count_files(folder) == 1);
}

BOOST_AUTO_TEST_CASE(a_save_keeps_permissions_and_links) {
  variable<float, 2>("W");
  save(file);
  const auto permissions = fs::perms::owner_read | fs::perms::owner_write | fs::perms::group_write;
  fs::permissions(file, permissions);
  fs::create_symlink(file.filename(), folder / "latest");
  save(folder / "latest", {.metadata = {{"epoch", "2"}}});
  BOOST_TEST(fs::is_symlink(folder / "latest"));
  BOOST_TEST(read_metadata(file).at("epoch") == "2");
  BOOST_TEST((fs::status(file).permissions() == permissions));
}

BOOST_AUTO_TEST_CASE(a_save_keeps_the_owner_or_fails, *boost::unit_test::precondition(is_root)) {
  variable<float, 2>("W");
  save(file);
  BOOST_REQUIRE(::chown(file.c_str(), 1001, 1002) == 0);
  fs::permissions(file, fs::perms::all);
  fs::permissions(folder, fs::perms::all);
  save(file);
  const auto save_as_other_user = [&] {
    return ::setuid(1003) == 0 && throws([&] { save(file); }, {"uid 1001, gid 1002"});
  };
  BOOST_TEST(run_in_child_process(save_as_other_user) == 0);
  struct stat status{};
  BOOST_REQUIRE(::stat(file.c_str(), &status) == 0);
  BOOST_TEST((status.st_uid == 1001 && status.st_gid == 1002));
  BOOST_TEST(count_files(folder) == 1);
}

#ifdef F_SETLEASE
BOOST_AUTO_TEST_CASE(a_reader_waits_for_a_lease_to_be_released) {
  write_npy(file, counting<2>());
  detail::Descriptor holder;
  BOOST_REQUIRE(holder.open(file, O_RDWR));
  if (::fcntl(holder.number(), F_SETLEASE, F_WRLCK) != 0) return;  // the file system has no leases
  const auto previous_handler = ::signal(SIGIO, SIG_IGN);
  std::jthread releaser([&](const std::stop_token& stop) {
    while (!stop.stop_requested() && ::fcntl(holder.number(), F_GETLEASE) == F_WRLCK) std::this_thread::yield();
    holder.close();
  });
  BOOST_TEST(close(read_npy<float, 2>(file), {0, 1}, 0));
  ::signal(SIGIO, previous_handler);
}
#endif

BOOST_AUTO_TEST_SUITE_END()

}  // namespace atomic_files_test
