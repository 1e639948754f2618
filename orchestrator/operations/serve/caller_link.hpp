#pragma once

#include <future>
#include <thread>

#include "orchestrator/operations/serve/head_protocol.hpp"
#include "orchestrator/system/channel.hpp"
#include "orchestrator/system/sigcont_timer.hpp"

namespace mndiag::serve {

// A remote head's end of the connection. It has a thread of its own, so the caller hears from it whatever the
// operation is waiting for. When the caller cancels, leaves or falls silent, it interrupts this process.
class CallerLink {
 public:
  CallerLink(os::Descriptor input, os::Descriptor output);
  CallerLink(const CallerLink&) = delete;
  CallerLink& operator=(const CallerLink&) = delete;
  // Returns when the caller has the result, or is gone.
  ~CallerLink();

  // Empty if the caller makes none.
  std::optional<head_message::Call> await_call() { return call_.get_future().get(); }
  void show(const run::Progress& progress);
  // Must be called after a call.
  void finish(std::string result, std::optional<Failure> failure);

 private:
  void converse();
  void receive(std::string_view line);
  void send_result();
  void hang_up();

  std::promise<std::optional<head_message::Call>> call_;
  std::mutex progress_mutex_;
  std::optional<run::Progress> progress_;

  // The rest is the thread's.
  os::EventLoop loop_;
  os::Channel channel_;
  bool called_ = false;
  os::Seconds stall_{15};
  os::Clock::time_point last_heard_ = os::Clock::now();
  std::string result_;
  std::size_t result_sent_ = 0;
  std::optional<head_message::Returned> returned_;
  os::SigcontTimer sigcont_timer_;
  bool all_sent_ = false;
  std::thread thread_;
};

}  // namespace mndiag::serve
