#include "orchestrator/system/program_output.hpp"

#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include "orchestrator/system/machine.hpp"

namespace mndiag::os {
namespace {

// Holds a stream, however long it is, without anyone having to read or write meanwhile.
class MemoryFile {
 public:
  explicit MemoryFile(std::string_view text = "") {
    checked(static_cast<int>(pwrite(file_.get(), text.data(), text.size(), 0)), "pwrite");
  }
  [[nodiscard]] int descriptor() const { return file_.get(); }
  [[nodiscard]] std::string text() const {
    return read_small_file(fmt::format("/proc/self/fd/{}", file_.get()));
  }

 private:
  Descriptor file_{checked(memfd_create("stream", MFD_CLOEXEC), "memfd_create")};
};

}  // namespace

ProgramOutput output_of(Command command, std::string_view input, Seconds patience,
                        const std::function<void()>& while_waiting) {
  const MemoryFile given(input);
  const MemoryFile output;
  const MemoryFile errors;
  command.input = given.descriptor();
  command.output = output.descriptor();
  command.errors = errors.descriptor();
  Subprocess child(command);
  std::optional<ExitStatus> status;
  for (const auto deadline = from_now(patience);
       !(status = child.status(Seconds(0.2))) && Clock::now() < deadline;)
    while_waiting();
  return {status, output.text(), errors.text()};
}

}  // namespace mndiag::os
