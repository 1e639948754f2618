#include "orchestrator/system/channel.hpp"

#include <unistd.h>

#include <array>

namespace mndiag::os {

Channel::Channel(EventLoop& loop, Descriptor input, OnData on_line, OnEnd on_end, Descriptor output)
    : loop_(loop),
      input_(std::move(input)),
      output_(std::move(output)),
      on_line_(std::move(on_line)),
      on_end_(std::move(on_end)) {
  input_.make_non_blocking();
  if (output_) output_.make_non_blocking();
  reader_.emplace(loop, input_.get(), EventLoop::Interest::read, [this] {
    transmit();
    if (is_open()) receive();
  });
}

void Channel::send(std::string_view line) {
  if (!is_open()) return;
  const bool was_blocked = !unsent_.empty();
  unsent_.append(line) += '\n';
  if (unsent_.size() > max_backlog_bytes) return end("it does not read what it is sent");
  if (!was_blocked) transmit();
}

void Channel::close() {
  reader_.reset();
  writer_.reset();
  input_.close();
  output_.close();
  unsent_.clear();
}

void Channel::receive() {
  std::array<char, 65536> chunk;  // Not zeroed: read() fills it.
  const ssize_t count = read(input_.get(), chunk.data(), chunk.size());
  if (count < 0 && (errno == EAGAIN || errno == EINTR)) return;
  if (count <= 0) return end("");
  received_.append(chunk.data(), static_cast<std::size_t>(count));
  deliver();
  if (is_open() && received_.size() > max_line_bytes) end("it sent a line past the limit of 4 MiB");
}

void Channel::deliver() {
  std::string_view rest = received_;
  for (std::size_t end = 0; is_open() && !on_bytes_ && (end = rest.find('\n')) != std::string_view::npos;) {
    on_line_(rest.substr(0, end));
    rest.remove_prefix(end + 1);
  }
  if (is_open() && on_bytes_ && !rest.empty()) on_bytes_(std::exchange(rest, {}));
  received_.erase(0, received_.size() - rest.size());
  if (received_.empty()) received_.shrink_to_fit();
}

void Channel::transmit() {
  if (!unsent_.empty()) {
    const ssize_t count = write((output_ ? output_ : input_).get(), unsent_.data(), unsent_.size());
    // If the other side has gone, what it said first is still to be read, and the end will show there.
    if (count < 0 && errno != EAGAIN && errno != EINTR) unsent_.clear();
    if (count > 0) unsent_.erase(0, static_cast<std::size_t>(count));
  }
  if (!output_) {
    reader_->change(unsent_.empty() ? EventLoop::Interest::read : EventLoop::Interest::both);
  } else if (unsent_.empty()) {
    writer_.reset();
  } else if (!writer_) {
    writer_.emplace(loop_, output_.get(), EventLoop::Interest::write, [this] { transmit(); });
  }
}

void Channel::end(const std::string& reason) {
  close();
  if (on_end_) on_end_(reason);
}

}  // namespace mndiag::os
