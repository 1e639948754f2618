#include "orchestrator/transport/child_command.hpp"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <system_error>
#include <thread>

#include "orchestrator/transport/kubectl_command.hpp"
#include "orchestrator/transport/srun_command.hpp"
#include "results/model/text.hpp"

namespace mndiag::transport {
namespace {

class ChildCommand final : public RemoteCommand {
 public:
  ChildCommand(const std::vector<std::string>& arguments, ChildKind kind, os::Environment environment)
      : kind_(kind) {
    auto [ours, theirs] = os::socket_pair();
    auto [errors, their_errors] = os::socket_pair();
    socket_ = std::move(ours);
    errors_ = std::move(errors);
    // Nobody reads this until the end, so a talkative child must lose its words instead of blocking.
    errors_.make_non_blocking();
    their_errors.make_non_blocking();
    try {
      child_ = std::make_unique<os::Subprocess>(os::Command{.arguments = arguments,
                                                            .environment = std::move(environment),
                                                            .input = theirs.get(),
                                                            .output = theirs.get(),
                                                            .errors = their_errors.get(),
                                                            .dies_with_parent = is_disposable()});
    } catch (const std::system_error& error) {
      start_error_ = error.what();
    }
  }

  ~ChildCommand() override {
    if (!child_ || is_disposable() || child_->status()) return;
    std::thread([child = std::move(child_)] {
      while (!child->status(os::Seconds(0.05))) std::this_thread::sleep_for(std::chrono::milliseconds(200));
    }).detach();
  }

  Problem why_ended() override {
    if (!child_ && kind_ == ChildKind::ssh)
      return {Stage::executable, "", start_error_, "Correct --ssh-command."};
    if (!child_ && kind_ == ChildKind::srun)
      return {Stage::executable, "", start_error_, "Put srun on PATH, or give --transport ssh."};
    if (!child_) return not_started(start_error_);
    const auto status = child_->status(os::Seconds(0.2));
    const std::string errors = read_errors();
    std::string cause = last_words_of(errors);
    if (cause.empty()) cause = status ? "it " + status->describe() : "it closed its output";
    if (kind_ == ChildKind::srun) return srun_problem(errors.empty() ? cause : errors);
    if (kind_ == ChildKind::kubectl) return exec_problem(errors.empty() ? cause : errors);
    if (kind_ != ChildKind::ssh || (status && status->code != 255 && status->signal == 0))
      return not_started(cause);
    turned_away_ = contains(errors, "_exchange_identification");
    for (const char* refusal :
         {"Permission denied", "Host key verification failed", "Too many authentication failures"}) {
      if (contains(errors, refusal)) return login_refused(cause);
    }
    // A proxy that fails shows as the peer UNKNOWN.
    const bool hung_up =
        contains(errors, "Connection closed by ") && !turned_away_ && !contains(errors, "UNKNOWN port");
    return hung_up ? login_cut_short(cause) : unreachable(cause);
  }

  std::optional<Problem> own_failure() override {
    if (kind_ != ChildKind::kubectl || !child_) return std::nullopt;
    const auto status = child_->status(os::Seconds(0.2));
    const std::string errors = read_errors();
    if (has_command_ended(errors)) return std::nullopt;
    return exec_problem(errors.empty() && status ? "it " + status->describe() : errors);
  }

  [[nodiscard]] bool was_turned_away() const override { return turned_away_; }

 private:
  [[nodiscard]] bool is_disposable() const { return kind_ == ChildKind::ssh || kind_ == ChildKind::kubectl; }

  [[nodiscard]] std::string read_errors() const {
    std::string text(std::size_t{256} << 10U, '\0');
    text.resize(
        static_cast<std::size_t>(std::max<ssize_t>(read(errors_.get(), text.data(), text.size()), 0)));
    return text;
  }

  ChildKind kind_;
  os::Descriptor errors_;
  std::unique_ptr<os::Subprocess> child_;
  std::string start_error_;
  bool turned_away_ = false;
};

}  // namespace

std::unique_ptr<RemoteCommand> start_child(const std::vector<std::string>& arguments, ChildKind kind,
                                           os::Environment environment) {
  return std::make_unique<ChildCommand>(arguments, kind, std::move(environment));
}

}  // namespace mndiag::transport
