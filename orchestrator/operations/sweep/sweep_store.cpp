#include "orchestrator/operations/sweep/sweep_store.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <unistd.h>

#include "orchestrator/system/machine.hpp"
#include "results/rendering/document.hpp"
#include "results/storage/files.hpp"

namespace mndiag::sweep {
namespace {

[[noreturn]] void throw_unstorable(const std::system_error& error) {
  throw CannotProceed(Stage::rendering, error.what(),
                      "Choose a place with space that you can write to, with --state-dir.");
}

}  // namespace

os::Descriptor lock_sweeps(const std::filesystem::path& state_dir, const RunInfo& sweep) try {
  std::filesystem::create_directories(state_dir);
  const std::string path = state_dir / "sweep.lock";
  os::Descriptor file(
      os::checked(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666), "cannot open " + path));
  const int locked = flock(file.get(), LOCK_EX | LOCK_NB);
  if (locked == -1 && errno == EWOULDBLOCK) {
    throw CannotProceed(
        Stage::reservation, "another sweep is running: " + os::read_small_file(path).substr(0, 300),
        "Wait for it to end. Sweeps of different fleets can run at once with a --state-dir each.");
  }
  os::checked(locked, "cannot lock " + path);
  os::checked(ftruncate(file.get(), 0), "cannot write " + path);
  const std::string holder = fmt::format("{} (pid {} on {}, user {}, since {})\n", sweep.id, getpid(),
                                         os::host_name(), sweep.user, sweep.started);
  os::checked(static_cast<int>(write(file.get(), holder.data(), holder.size())), "cannot write " + path);
  return file;
} catch (const std::system_error& error) {
  throw_unstorable(error);
}

void save_sweep(const rendering::SweepReport& report) try {
  const std::filesystem::path folder = report.run.dir;
  std::filesystem::create_directories(folder);
  storage::write_atomically(folder / "result.json",
                            rendering::document_text(rendering::sweep_document(report)));
} catch (const std::system_error& error) {
  throw_unstorable(error);
}

}  // namespace mndiag::sweep
