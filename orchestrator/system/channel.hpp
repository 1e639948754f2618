#pragma once

#include <optional>
#include <string>

#include "orchestrator/system/event_loop.hpp"

namespace mndiag::os {

// Lines to and from another process, without ever blocking. Memory is bounded whatever that process does.
// The handlers may close the channel, but not destroy it.
class Channel {
 public:
  static constexpr std::size_t max_line_bytes = std::size_t{4} << 20U;
  static constexpr std::size_t max_backlog_bytes = std::size_t{64} << 20U;

  using OnData = std::function<void(std::string_view)>;
  // Called once, unless close() comes first. The text is empty if the other side simply closed.
  using OnEnd = std::function<void(const std::string&)>;

  // Without `output`, it writes to `input`.
  Channel(EventLoop& loop, Descriptor input, OnData on_line, OnEnd on_end, Descriptor output = {});

  // From now on, whatever arrives goes to `on_bytes` as it comes.
  void read_raw(OnData on_bytes) { on_bytes_ = std::move(on_bytes); }
  // Adds the line's end. It does nothing once the channel has ended.
  void send(std::string_view line);
  void close();

  [[nodiscard]] bool is_open() const { return static_cast<bool>(input_); }
  [[nodiscard]] std::size_t backlog() const { return unsent_.size(); }

 private:
  void receive();
  void deliver();
  void transmit();
  void end(const std::string& reason);

  EventLoop& loop_;
  Descriptor input_;
  Descriptor output_;
  OnData on_line_;
  OnData on_bytes_;
  OnEnd on_end_;
  std::string received_;
  std::string unsent_;
  std::optional<EventLoop::Watcher> reader_;
  std::optional<EventLoop::Watcher> writer_;
};

}  // namespace mndiag::os
