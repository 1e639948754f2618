// For LD_PRELOAD: moves the time of day by the seconds in /run/clock-shift. Test hosts share one clock, but
// not /run.
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <ctime>

namespace {

long read_shift() {
  std::array<char, 32> text{};
  const int file = open("/run/clock-shift", O_RDONLY | O_CLOEXEC);
  if (file < 0) return 0;
  const bool has_text = read(file, text.data(), text.size() - 1) > 0;
  close(file);
  return has_text ? std::strtol(text.data(), nullptr, 10) : 0;
}

// Not on first use: ThreadSanitizer asks for the time from inside the calls that read the file.
const long shift = read_shift();

}  // namespace

extern "C" int clock_gettime(clockid_t clock, timespec* time) noexcept {
  const auto result = static_cast<int>(syscall(SYS_clock_gettime, clock, time));
  if (clock == CLOCK_REALTIME) time->tv_sec += shift;
  return result;
}
