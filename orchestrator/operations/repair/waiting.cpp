#include "orchestrator/operations/repair/waiting.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>

#include <thread>

#include "orchestrator/system/signals.hpp"
#include "results/model/failure.hpp"

namespace mndiag::repair {

bool await_condition(const std::function<bool()>& condition, double seconds, double longest_pause) {
  constexpr os::Seconds nap(0.02);
  const auto deadline = os::from_now(os::Seconds(seconds));
  for (os::Seconds pause(longest_pause / 16); !condition();
       pause = std::min(pause * 2, os::Seconds(longest_pause))) {
    if (os::Clock::now() >= deadline) return false;
    for (const auto next = std::min(os::from_now(pause), deadline); os::Clock::now() < next;
         std::this_thread::sleep_for(nap)) {
      if (os::interruption() != 0) throw CannotProceed(interruption_by(os::interruption()));
    }
  }
  return true;
}

os::Descriptor lock_file(const std::filesystem::path& path) {
  std::error_code shown_by_open;
  std::filesystem::create_directories(path.parent_path(), shown_by_open);
  os::Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644));
  if (file && flock(file.get(), LOCK_EX | LOCK_NB) == 0) return file;
  if (errno == EWOULDBLOCK) return {};
  throw CannotProceed(
      Stage::rendering,
      fmt::format("cannot lock {}: {}", path.string(), std::generic_category().message(errno)),
      "Give --state-dir a folder that this user may write to, on a file system with locks.");
}

}  // namespace mndiag::repair
