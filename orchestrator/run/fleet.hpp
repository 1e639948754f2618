#pragma once

#include <deque>

#include "orchestrator/system/channel.hpp"
#include "orchestrator/system/sigcont_timer.hpp"
#include "orchestrator/transport/protocol.hpp"
#include "orchestrator/transport/remote_command.hpp"

namespace mndiag::run {

// The agents of some hosts, known by their place in the list. It renews their leases, and notices those that
// drop out, but only while one of its waits is running.
class Fleet {
 public:
  // An agent that says nothing for `stall` is lost, and one that hears nothing for as long cleans up.
  // Throws CannotProceed if no host can be tried.
  Fleet(os::EventLoop& loop, const std::vector<std::string>& hosts, const transport::Access& access,
        os::Seconds stall);

  [[nodiscard]] std::size_t size() const { return agents_.size(); }
  [[nodiscard]] const std::string& name(std::size_t host) const { return agents_.at(host).name; }
  [[nodiscard]] bool is_up(std::size_t host) const { return agents_.at(host).state == State::up; }
  // Why a host is not up.
  [[nodiscard]] const std::optional<Problem>& problem(std::size_t host) const {
    return agents_.at(host).problem;
  }
  [[nodiscard]] std::vector<Problem> problems() const;

  [[nodiscard]] os::Clock::time_point last_heard(std::size_t host) const {
    return agents_.at(host).last_heard;
  }
  // Whether its agent, which speaks twice a second, has paused for seconds within the last two stall
  // timeouts.
  [[nodiscard]] bool has_faltered(std::size_t host) const;
  // When the last of the hosts that fell silent will have cleaned up by itself.
  [[nodiscard]] os::Clock::time_point leases_end() const { return leases_end_; }

  // Returns when every host is up or has a problem.
  void connect();
  void send(std::size_t host, const transport::ToAgent& message);
  void broadcast(const transport::ToAgent& message);

  // Sends each host that is up its question, if it has one, and waits for the answers. A host that gives none
  // was lost or too slow.
  template <class Answer>
  std::vector<std::optional<Answer>> ask(
      const std::function<std::optional<transport::ToAgent>(std::size_t host)>& question,
      os::Seconds patience) {
    std::vector<std::optional<Answer>> answers(size());
    collect(question, patience, [&](std::size_t host, transport::FromAgent& message) {
      auto* answer = std::get_if<Answer>(&message);
      if (answer != nullptr) answers[host] = std::move(*answer);
      return answer != nullptr;
    });
    return answers;
  }

  // One reply for each host, with an error where there is no answer. Hosts without a question are left alone.
  // See ask_hosts() for the typed form.
  std::vector<transport::message::Reply> query(std::string_view topic,
                                               const std::vector<std::optional<std::string>>& questions,
                                               os::Seconds patience);

  // Returns whether `done` came true before the deadline. It is called often, so it must be quick. Every wait
  // throws CannotProceed, once, if the leases were left to run out.
  bool wait_until(const std::function<bool()>& done,
                  os::Clock::time_point deadline = os::Clock::time_point::max());

  // For messages that no ask() is waiting for.
  std::function<void(std::size_t host, transport::FromAgent&)> on_message;
  // For a host that was up.
  std::function<void(std::size_t host)> on_lost;
  // Called some twenty times a second during any wait. It may throw to end the wait.
  std::function<void()> on_tick;

 private:
  enum class State { connecting, up, gone };
  struct Agent {
    std::string name;
    std::unique_ptr<transport::RemoteCommand> command;
    std::optional<os::Channel> channel;
    State state = State::connecting;
    std::optional<Problem> problem;
    os::Clock::time_point last_heard;
    std::optional<os::Clock::time_point> last_faltered;
    std::optional<os::Clock::time_point> retry_at;
    std::size_t preamble_bytes = 0;
    std::size_t record_bytes = 0;
    bool owes_answer = false;
  };
  using TakeAnswer = std::function<bool(std::size_t host, transport::FromAgent&)>;

  void collect(const std::function<std::optional<transport::ToAgent>(std::size_t)>& question,
               os::Seconds patience, TakeAnswer take);
  void start_agent(std::size_t host);
  void greet(std::size_t host, std::string_view line);
  void receive(std::size_t host, std::string_view line);
  void on_end(std::size_t host, const std::string& reason);
  void drop(std::size_t host, Problem problem);
  void tick();
  void require_leases();

  os::EventLoop& loop_;
  transport::Access access_;
  os::Seconds stall_;
  os::Clock::time_point start_ = os::Clock::now();
  os::Clock::time_point connect_deadline_;
  std::deque<Agent> agents_;
  std::size_t connecting_ = 0;
  std::size_t owed_answers_ = 0;
  int queries_ = 0;
  TakeAnswer take_answer_;
  os::Clock::time_point last_tick_ = os::Clock::now();
  os::Clock::time_point last_renewal_ = os::Clock::now();
  bool has_leases_ = false;
  os::Clock::time_point leases_end_;
  os::SigcontTimer sigcont_timer_;
};

}  // namespace mndiag::run
