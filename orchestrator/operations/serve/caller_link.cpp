#include "orchestrator/operations/serve/caller_link.hpp"

#include <unistd.h>

#include <csignal>

#include "orchestrator/system/signals.hpp"
#include "results/model/json.hpp"
#include "version.hpp"

namespace mndiag::serve {

CallerLink::CallerLink(os::Descriptor input, os::Descriptor output)
    : channel_(
          loop_, std::move(input), [this](std::string_view line) { receive(line); }, nullptr,
          std::move(output)),
      thread_([this] { converse(); }) {}

CallerLink::~CallerLink() { thread_.join(); }

void CallerLink::show(const run::Progress& progress) {
  const std::scoped_lock lock(progress_mutex_);
  progress_ = progress;
}

void CallerLink::finish(std::string result, std::optional<Failure> failure) {
  loop_.post([this, result = std::move(result), failure = std::move(failure)]() mutable {
    result_ = std::move(result);
    returned_ = head_message::Returned{std::move(failure)};
  });
}

void CallerLink::converse() {
  channel_.send("");  // Ends a line that the login shell may have left open.
  channel_.send(encode_from_head(transport::message::Hello{transport::protocol_version, version}));
  for (os::Clock::time_point last_sent; channel_.is_open();) {
    sigcont_timer_.set(os::from_now(stall_ + os::Seconds(1)));
    loop_.run_once(head_heartbeat / 4);
    if (os::Clock::now() - last_heard_ > stall_ || (!called_ && os::interruption() != 0)) channel_.close();
    if (returned_) send_result();
    if (returned_ || os::Clock::now() - last_sent < head_heartbeat) continue;
    last_sent = os::Clock::now();
    const std::scoped_lock lock(progress_mutex_);
    channel_.send(encode_from_head(progress_ ? FromHead(*progress_) : transport::message::Alive{}));
  }
  hang_up();
}

void CallerLink::receive(std::string_view line) {
  ToHead message;
  try {
    message = decode_to_head(line);
  } catch (const MalformedData&) {
    return channel_.close();
  }
  if (auto* call = std::get_if<head_message::Call>(&message);
      call != nullptr && !std::exchange(called_, true)) {
    stall_ = os::Seconds(std::clamp(call->stall_seconds, 1.0, 3600.0));
    call_.set_value(std::move(*call));
  }
  if (called_) last_heard_ = os::Clock::now();
  if (const auto* cancel = std::get_if<head_message::Cancel>(&message))
    kill(getpid(), cancel->signal == SIGINT || cancel->signal == SIGHUP ? cancel->signal : SIGTERM);
}

// The caller closes the connection when it has it all.
void CallerLink::send_result() {
  constexpr std::size_t part_bytes = std::size_t{256} << 10U;
  while (!all_sent_ && channel_.is_open() && channel_.backlog() < 8 * part_bytes) {
    std::size_t end = std::min(result_sent_ + part_bytes, result_.size());
    while (end < result_.size() && (static_cast<unsigned char>(result_[end]) & 0xc0U) == 0x80)
      ++end;  // Within a character.
    all_sent_ = end == result_sent_;
    channel_.send(encode_from_head(
        all_sent_ ? FromHead(*returned_)
                  : head_message::ResultPart{result_.substr(result_sent_, end - result_sent_)}));
    result_sent_ = end;
  }
}

void CallerLink::hang_up() {
  if (!called_) call_.set_value(std::nullopt);
  if (called_ && !returned_) kill(getpid(), SIGTERM);
}

}  // namespace mndiag::serve
