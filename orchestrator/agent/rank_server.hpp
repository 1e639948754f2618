#pragma once

#include <list>
#include <map>

#include "orchestrator/system/channel.hpp"
#include "orchestrator/system/process_tree.hpp"
#include "orchestrator/transport/protocol.hpp"

namespace mndiag::agent {

// The agent's side of its ranks' connections. It passes on what they say, and reports those that end or fall
// silent.
class RankServer {
 public:
  RankServer(os::EventLoop& loop, const std::string& run_id, Assignment assignment,
             std::function<void(const transport::FromAgent&)> report);

  void deliver(const Outcome& outcome);
  // Also those that have yet to connect.
  void halt_ranks();
  // `blind_time` is how long the agent itself has not been listening.
  void check_for_silence(os::Seconds blind_time);

  // Sends SIGKILL, and returns those that were alive. Their ends are no longer news. They need not be the
  // agent's descendants: mpirun may have used the site's own SSH.
  std::vector<os::ProcessInfo> kill_ranks();
  // Whether every connection has been read to its end.
  [[nodiscard]] bool drained() const;
  // For the next launch.
  void forget_ranks();
  void prepare_next_launch(const std::vector<int>& sitting_out);

  [[nodiscard]] std::optional<pid_t> process_of(int rank) const;
  [[nodiscard]] bool is_rank_process(pid_t pid) const;

 private:
  struct Connection {
    std::optional<os::Channel> channel;
    os::ProcessInfo process;
    std::optional<Introduction> introduction;
    RankState state;
    os::Clock::time_point last_heard;
    std::optional<Ending> last_words;
    os::Clock::time_point took_leave;
    std::optional<os::Clock::time_point> continued;  // When the daemon ended a stop.
    bool found_silent = false;
    bool concluded = false;  // Its end or its silence has been reported, or does not matter.

    [[nodiscard]] bool is_for(Purpose purpose) const {
      return introduction && introduction->purpose == purpose;
    }
  };

  void accept();
  void receive(Connection& connection, std::string_view line);
  void introduce(Connection& connection, Introduction introduction);
  void on_end(Connection& connection);
  void report_silence(Connection& connection, bool stopped);
  void report_if_stopped(Connection& connection);
  void look_for_frozen_starters();

  os::EventLoop& loop_;
  Assignment assignment_;
  std::function<void(const transport::FromAgent&)> report_;
  os::Descriptor listener_;
  os::EventLoop::Watcher watcher_;
  std::list<Connection> connections_;
  std::map<int, Connection*> workers_;
  bool halting_ = false;
  os::Clock::time_point last_look_;
  std::map<int, os::Clock::time_point> frozen_since_;
};

}  // namespace mndiag::agent
