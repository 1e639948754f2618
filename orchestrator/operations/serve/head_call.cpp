#include "orchestrator/operations/serve/head_call.hpp"

#include <fmt/format.h>

#include <cstring>

#include "orchestrator/operations/serve/head_protocol.hpp"
#include "orchestrator/operations/serve/socket_file.hpp"
#include "orchestrator/system/channel.hpp"
#include "orchestrator/system/sigcont_timer.hpp"
#include "orchestrator/system/signals.hpp"
#include "orchestrator/system/subprocess.hpp"
#include "results/model/json.hpp"
#include "results/model/text.hpp"

namespace mndiag::serve {
namespace {

class HeadCall {
 public:
  HeadCall(const HeadAddress& head, head_message::Call call, const run::OnProgress& on_progress)
      : head_(head), call_(std::move(call)), on_progress_(on_progress) {
    channel_.emplace(
        loop_, connect(), [this](std::string_view line) { receive(line); },
        [this](const std::string& reason) { on_end(reason); });
  }

  std::string await_result() {
    on_progress_({"connecting to the head"});
    for (auto last_turn = os::Clock::now();;) {
      sigcont_timer_.set(os::from_now(head_.stall + os::Seconds(1)));
      loop_.run_once(os::Seconds(0.05));
      // Time in which this process was held up says nothing about the head.
      if (const auto gap = os::Clock::now() - last_turn; gap > os::Seconds(1)) {
        patience_end_ += gap;
        was_held_up_ |= gap > head_.stall;
      }
      last_turn = os::Clock::now();
      if (failure_ && was_held_up_ && !returned_)
        throw CannotProceed(Stage::connection, "this command was held up, so the head gave it up",
                            "Find out what held it up, such as Ctrl-Z, and run it again.");
      if (failure_) throw CannotProceed(*failure_);
      if (returned_) return std::move(result_);
      pass_on_interruption();
      if (os::Clock::now() > patience_end_)
        lose(greeted_ ? fmt::format("it was silent for {:.0f} s", head_.stall.count()) : "no answer in time");
      if (greeted_ && os::Clock::now() - last_sent_ > head_heartbeat) send(transport::message::Alive{});
    }
  }

 private:
  os::Descriptor connect() {
    if (head_.kind == HeadAddress::Kind::ssh) {
      command_ = transport::start_mndiag_on(head_.place, {"head"}, head_.access, patience_end_);
      return command_->take_socket();
    }
    std::error_code removed;
    call_.directory = std::filesystem::current_path(removed);
    call_.ssh_agent = os::environment_variable("SSH_AUTH_SOCK");
    os::Descriptor socket = connect_to_socket_file(head_.place);
    if (socket) return socket;
    const int error = errno;
    throw CannotProceed(
        error == EACCES ? Stage::authorization : Stage::connection,
        fmt::format("the service at {} cannot be reached: {}", quote(head_.place), std::strerror(error)),
        error == EACCES ? "Ask for access to the socket and its folder."
                        : "Start 'mndiag serve --socket PATH', or check the path.");
  }

  void send(const ToHead& message) {
    last_sent_ = os::Clock::now();
    channel_->send(encode_to_head(message));
  }

  void receive(std::string_view line) {
    constexpr std::size_t max_result_bytes = std::size_t{1} << 30U;
    // Until the greeting, the lines are the login shell's.
    if (!greeted_ && !contains(line, transport::message::Hello::tag)) return;
    patience_end_ = os::from_now(head_.stall);
    try {
      std::visit(Overloaded{[&](const transport::message::Hello& hello) { greet(hello); },
                            [](const transport::message::Alive&) {},
                            [&](const run::Progress& progress) { on_progress_(progress); },
                            [&](const head_message::ResultPart& part) { result_ += part.text; },
                            [&](const head_message::Returned& returned) {
                              returned_ = true;
                              failure_ = returned.failure;
                              channel_->close();
                            }},
                 decode_from_head(line));
    } catch (const MalformedData& error) {
      lose(fmt::format("it sent something unintelligible ({})", printable(error.what())));
    }
    if (result_.size() > max_result_bytes) lose("its result is past the limit of 1 GiB");
  }

  void greet(const transport::message::Hello& hello) {
    if (const auto problem = transport::other_version(hello)) return fail(*problem);
    if (!std::exchange(greeted_, true)) send(call_);
  }

  // The head is given the time to clean up, so that the result is that of an interrupted run.
  void pass_on_interruption() {
    if (os::interruption() == 0) return;
    if (!greeted_ || (cleanup_end_ && os::Clock::now() > *cleanup_end_))
      throw CannotProceed(interruption_by(os::interruption()));
    if (cleanup_end_) return;
    cleanup_end_ = os::from_now(head_.stall + os::Seconds(20));
    send(head_message::Cancel{os::interruption()});
  }

  void on_end(const std::string& reason) {
    if (!greeted_ && command_ && reason.empty()) return fail(command_->why_ended());
    lose(reason.empty() ? "the connection closed" : reason);
  }

  void lose(const std::string& cause) {
    Problem problem = transport::unreachable(cause);
    if (greeted_ || !command_)
      problem.next_step = "Check the head, then run the command again. The hosts clean up by themselves.";
    fail(problem);
  }

  void fail(Problem problem) {
    if (command_) problem.host = head_.place;
    problem.message = fmt::format("{}: {}", command_ ? "the head" : "the service at " + quote(head_.place),
                                  problem.message);
    failure_ = failure_from({problem});
    channel_->close();
  }

  const HeadAddress& head_;
  head_message::Call call_;
  const run::OnProgress& on_progress_;
  os::Clock::time_point patience_end_ = os::from_now(head_.stall + os::Seconds(2));
  os::Clock::time_point last_sent_;
  std::optional<os::Clock::time_point> cleanup_end_;
  os::SigcontTimer sigcont_timer_;
  os::EventLoop loop_;
  std::unique_ptr<transport::RemoteCommand> command_;
  std::optional<os::Channel> channel_;
  bool greeted_ = false;
  bool returned_ = false;
  bool was_held_up_ = false;
  std::string result_;
  std::optional<Failure> failure_;
};

}  // namespace

std::string call_head(const HeadAddress& head, std::string_view operation, std::string request,
                      const run::OnProgress& on_progress) {
  head_message::Call call{std::string(operation), std::move(request), head.stall.count()};
  if (encode_to_head(call).size() + 8192 > os::Channel::max_line_bytes)
    throw_usage("the request is past the limit of 4 MiB for a remote head",
                "Run the command on the head itself.");
  return HeadCall(head, std::move(call), on_progress).await_result();
}

}  // namespace mndiag::serve
