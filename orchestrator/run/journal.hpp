#pragma once

#include <set>
#include <span>

#include "orchestrator/run/launcher.hpp"

namespace mndiag::run {

// Keeps a run's records and logs, in memory and in the run folder. From its creation on it takes the fleet's
// messages, and passes on those that a listener may care about.
class Journal {
 public:
  explicit Journal(const RunContext& run);
  Journal(const Journal&) = delete;
  Journal& operator=(const Journal&) = delete;
  ~Journal();

  class Listener {
   public:
    virtual ~Listener() = default;
    virtual void on_record(const Record& record) = 0;
    virtual void on_arrival(Arrival arrival) = 0;
    virtual void on_daemon_ended(std::size_t host, os::ExitStatus status) = 0;
  };
  // While there is no listener, the ranks are being stopped, and only what is still true of the devices is
  // kept.
  void listen(Listener* listener) { listener_ = listener; }

  void add(int rank, Observation observed);
  void add_for_host(std::size_t host, const Observation& observed);

  // The loss of a host is recorded at once only while there is a listener. `doubt` is empty if it is at
  // fault.
  void add_examined_loss(std::size_t host, const std::string& doubt);
  [[nodiscard]] bool is_loss_examined(std::size_t host) const { return examined_losses_.contains(host); }

  [[nodiscard]] const std::vector<Record>& records() const { return records_; }
  [[nodiscard]] std::span<const Record> this_launch() const {
    return std::span(records_).subspan(launch_start_);
  }
  void next_launch();
  [[nodiscard]] int ranks() const { return first_ranks_.back(); }
  [[nodiscard]] std::size_t host_of(int rank) const;
  // The end of what a host's daemon and ranks have printed.
  [[nodiscard]] const std::string& recent_output(std::size_t host) const { return recent_output_.at(host); }

 private:
  void receive(std::size_t host, transport::FromAgent& message);
  void add_loss(std::size_t host);
  void keep_output(std::size_t host, const transport::message::Output& output);
  [[nodiscard]] bool is_on_host(int rank, std::size_t host) const;

  const RunContext& run_;
  std::vector<int> first_ranks_;
  os::Clock::time_point start_ = os::Clock::now();
  Listener* listener_ = nullptr;
  std::vector<Record> records_;
  std::size_t launch_start_ = 0;
  int launch_ = 0;
  std::vector<std::string> recent_output_;
  std::set<std::size_t> losses_;
  std::set<std::size_t> examined_losses_;
};

}  // namespace mndiag::run
