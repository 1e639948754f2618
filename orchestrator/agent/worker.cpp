#include "orchestrator/agent/worker.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <list>
#include <thread>

#include "orchestrator/agent/answerer.hpp"
#include "orchestrator/agent/host_run.hpp"
#include "orchestrator/agent/job_gpus.hpp"
#include "orchestrator/agent/survey.hpp"
#include "orchestrator/system/signals.hpp"
#include "version.hpp"

namespace mndiag::agent {
namespace {

class Worker {
 public:
  Worker(os::Descriptor guardian, const os::ScratchFolder& scratch, os::Seconds first_lease)
      : scratch_(scratch),
        guardian_(std::move(guardian)),
        coordinator_(
            loop_, os::duplicate(STDIN_FILENO), [this](std::string_view line) { receive(line); },
            [this](const std::string&) { leaving_ = true; }, os::duplicate(STDOUT_FILENO)),
        lease_(first_lease) {
    guardian_watcher_.emplace(loop_, guardian_.get(), os::EventLoop::Interest::read, [this] {
      guardian_watcher_.reset();
      give_up("the agent's guardian process ended");
    });
  }

  void run() {
    coordinator_.send("");  // Ends a line that the login shell may have left open.
    send(transport::message::Hello{transport::protocol_version, version});
    renew(lease_);
    while (!leaving_) {
      turn(os::Seconds(0.05));
      if (os::interruption() != 0) give_up("the agent was terminated");
      if (os::Clock::now() > lease_end_) give_up("the agent's lease ran out");
      if (std::exchange(stop_requested_, false)) send(transport::message::Stopped{stop_processes(false)});
    }
    leave();
  }

 private:
  void turn(os::Seconds timeout) {
    try {
      loop_.run_once(timeout);
      answerers_.remove_if([](const Answerer& answerer) { return answerer.finished(); });
      const os::Seconds gap = os::Clock::now() - std::exchange(last_turn_, os::Clock::now());
      if (run_) run_->tick(gap > os::Seconds(0.5) ? gap : os::Seconds(0));
    } catch (const std::exception& error) {
      give_up(error.what());
    }
    if (os::Clock::now() - last_sent_ > std::min(lease_ / 8, os::Seconds(0.5)))
      send(transport::message::Alive{});
  }

  void receive(std::string_view line) {
    std::visit(
        Overloaded{
            [&](const transport::message::Renew& renewal) { renew(os::Seconds(renewal.seconds)); },
            [&](const transport::message::Survey& survey) { start_survey(survey); },
            [&](const transport::message::Reserve& reserve) {
              if (run_ && run_->ranks() != nullptr)
                throw std::runtime_error("a second reservation was asked for");
              run_.emplace(loop_, survey_, reserve, scratch_.path(),
                           [this](const transport::FromAgent& m) { send(m); });
            },
            [&](const transport::message::Query& query) {
              answerers_.emplace_back(loop_, query, [this](const transport::FromAgent& m) { send(m); });
            },
            [&](const transport::message::StartDaemon& daemon) {
              reserved_run().start_daemon(daemon.command);
            },
            [&](const transport::message::StartProbe& probe) { reserved_run().start_probe(probe.rank); },
            [&](const Outcome& outcome) { reserved_run().ranks()->deliver(outcome); },
            [&](const Halt&) { reserved_run().ranks()->halt_ranks(); },
            [&](const transport::message::Stop& stop) {
              (stop.release ? leaving_ : stop_requested_) = true;
              if (!stop.release) reserved_run().ranks()->prepare_next_launch(stop.sitting_out);
            },
        },
        transport::decode_to_agent(line));
  }

  HostRun& reserved_run() {
    if (!run_ || run_->ranks() == nullptr)
      throw std::runtime_error("work was sent before the devices were reserved");
    return *run_;
  }

  void start_survey(const transport::message::Survey& survey) {
    survey_ = survey;
    std::thread([this, survey] {
      try {
        loop_.post([this, inventory = take_inventory(survey)] {
          send(transport::message::Surveyed{inventory, !gpus_of_own_job().empty()});
        });
      } catch (const std::exception& error) {
        loop_.post([this, reason = std::string(error.what())] { give_up(reason); });
      }
    }).detach();
  }

  void renew(os::Seconds lease) {
    lease_ = lease;
    lease_end_ = os::from_now(lease);
    ::send(guardian_.get(), &lease_end_, sizeof lease_end_, MSG_NOSIGNAL | MSG_DONTWAIT);
  }

  void send(const transport::FromAgent& message) {
    // Logs are the one thing that can be done without, so they must not hold up the rest.
    if (std::holds_alternative<transport::message::Output>(message) && coordinator_.backlog() > std::size_t{1}
                                                                                                    << 20U)
      return;
    last_sent_ = os::Clock::now();
    coordinator_.send(transport::encode_from_agent(message));
  }

  void give_up(const std::string& reason) {
    if (!std::exchange(leaving_, true)) send(transport::message::GaveUp{reason});
  }

  // Returns what would not end. A process that holds much GPU memory takes seconds to.
  std::vector<std::string> stop_processes(bool for_good) {
    std::vector<std::string> survivors;
    for (const auto deadline = os::from_now(os::Seconds(10)); run_ && os::Clock::now() < deadline;) {
      renew(lease_);
      if ((survivors = run_->stop_processes(for_good)).empty()) break;
      turn(os::Seconds(0.005));
    }
    return survivors;
  }

  void leave() {
    answerers_.clear();
    std::vector<std::string> survivors = stop_processes(true);
    scratch_.remove();
    if (survivors.empty() && run_) run_->release();
    send(transport::message::Stopped{survivors});
    for (const auto deadline = os::from_now(os::Seconds(0.5));
         coordinator_.backlog() > 0 && os::Clock::now() < deadline;)
      turn(os::Seconds(0.05));
    // The devices stay reserved for as long as anything of the run is on them.
    while (!survivors.empty()) {
      renew(os::Seconds(10));
      std::this_thread::sleep_for(std::chrono::seconds(1));
      survivors = run_->stop_processes(true);
    }
  }

  os::EventLoop loop_;
  const os::ScratchFolder& scratch_;
  os::Descriptor guardian_;
  std::optional<os::EventLoop::Watcher> guardian_watcher_;
  os::Channel coordinator_;
  transport::message::Survey survey_;
  std::optional<HostRun> run_;
  std::list<Answerer> answerers_;
  os::Seconds lease_;
  os::Clock::time_point lease_end_;
  os::Clock::time_point last_sent_;
  os::Clock::time_point last_turn_ = os::Clock::now();
  bool stop_requested_ = false;
  bool leaving_ = false;
};

}  // namespace

void run_worker(os::Descriptor guardian, const os::ScratchFolder& scratch, os::Seconds first_lease) {
  Worker worker(std::move(guardian), scratch, first_lease);
  worker.run();
  std::quick_exit(EXIT_SUCCESS);  // Its threads may be stuck in the driver, so nothing is destroyed.
}

}  // namespace mndiag::agent
