#pragma once

#include <deque>
#include <functional>

#include "orchestrator/system/subprocess.hpp"
#include "results/watch/event.hpp"

namespace mndiag::watch {

// Runs the user's shell command for each event, one at a time and in order, without holding up the watch.
// The event is on its standard input and in its environment, and never part of the command.
class EventHook {
 public:
  EventHook(std::string command, std::function<void(const std::string&)> notify)
      : command_(std::move(command)), notify_(std::move(notify)) {}

  EventHook(const EventHook&) = delete;
  EventHook& operator=(const EventHook&) = delete;
  // Kills a command that is still running, but not what an earlier one left in the background.
  ~EventHook();

  void add(const WatchEvent& event);
  // Returns whether a command is still running or waiting to.
  bool advance();

 private:
  void start(const WatchEvent& event);

  std::string command_;
  std::function<void(const std::string&)> notify_;
  std::deque<WatchEvent> waiting_;
  pid_t running_ = 0;
  os::Clock::time_point deadline_;
};

}  // namespace mndiag::watch
