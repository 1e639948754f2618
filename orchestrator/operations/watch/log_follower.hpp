// Follows growing files by polling, which also works on network file systems.
#pragma once

#include <sys/types.h>

#include <list>
#include <optional>
#include <string>
#include <vector>

#include "orchestrator/system/descriptor.hpp"
#include "results/watch/log_text.hpp"

namespace mndiag::watch {

class LogFollower {
 public:
  // A path or a wildcard pattern, which need not exist yet; or "-" for standard input. Throws a usage failure
  // for what can never be read.
  void follow(const std::string& pattern, bool with_backlog = true);

  // What is new. It follows a name through rotation, truncation and rewriting, and goes on reading a rotated
  // file, which its writer may still have open.
  std::vector<LogText> read(double now);
  // Whether all that is followed are pipes, and their writers have closed them.
  [[nodiscard]] bool has_ended() const;
  // What could not be read, each once.
  std::vector<std::string> take_notices() { return std::exchange(notices_, {}); }

 private:
  struct File {
    std::string name;
    os::Descriptor descriptor;
    std::pair<dev_t, ino_t> identity;
    bool is_pipe = false;
    bool closed = false;
    off_t offset = 0;
    std::string tail;  // The bytes before the offset, by which a rewritten file is told from a grown one.
    std::string unfinished;
    bool after_return = false;
    bool gave_torn = false;
    bool has_given = false;
    bool has_paused = false;  // After it had given something.
    bool unfinished_may_be_old = false;
    double grew = 0;
    std::optional<double> written_over;
  };

  // Returns the file if it was not yet being read.
  File* open(const std::string& name);
  void look_for_files();
  static bool gives_the_present(const File& file);
  static std::string new_bytes(File& file);
  static std::string whole_lines(File& file, const std::string& bytes);

  std::vector<std::string> patterns_;
  std::list<File> files_;
  std::optional<double> looked_;
  std::vector<std::string> unreadable_;
  std::vector<std::string> notices_;
};

}  // namespace mndiag::watch
