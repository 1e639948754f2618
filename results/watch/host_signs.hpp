// What the agents' view of a job's hosts adds to its logs. It reads no clock.
#pragma once

#include <map>

#include "results/attribution/attribution.hpp"
#include "results/attribution/host_snapshots.hpp"
#include "results/model/host_snapshot.hpp"
#include "results/watch/line_origin.hpp"

namespace mndiag::watch {

struct PolledHost {
  std::string host;
  std::optional<HostSnapshot> snapshot;
  std::string error;
  bool is_lost = false;  // It has answered before, and now takes no new connection either.
  bool is_slow = false;  // It has not answered in time, but still may.
};

struct HostRound {
  double asked = 0;
  std::vector<PolledHost> reports;
  // Since 1970, to set the hosts' clocks against.
  double epoch_asked = 0;
  double epoch_answered = 0;
  std::optional<attribution::HangEvidence> hang;  // A round that brings this has nothing else.
};

// A cause that no log line shows.
struct HostSign {
  attribution::FaultDomain domain = attribution::FaultDomain::host;
  std::string sub_domain;
  std::vector<std::string> hosts;
  std::vector<int> ranks;
  attribution::RootCause cause;  // On the first of the hosts.
};

class HostSigns {
 public:
  // `of_one_job`: whether the processes in the reports are known to be the watched job's.
  explicit HostSigns(bool of_one_job) : of_one_job_(of_one_job) {}

  void add(const HostRound& round);

  // Empty unless the line or the processes leave no doubt.
  [[nodiscard]] std::string host_of(const LineOrigin& origin) const;

  // Each of these names some of the job, never all of it.
  // A stopped process, or a GPU that was lost, in two rounds running.
  [[nodiscard]] std::optional<HostSign> stuck() const;
  [[nodiscard]] std::optional<HostSign> unreachable() const;
  // GPUs of the job whose clocks have been slowed down for so long.
  [[nodiscard]] std::optional<HostSign> throttled(double seconds) const;
  // Hosts with a process that stays in the kernel. It may be stuck, or writing a checkpoint.
  [[nodiscard]] std::vector<std::string> blocked() const;

 private:
  struct Host {
    std::optional<HostSnapshot> before;
    std::optional<HostSnapshot> latest;
    bool is_lost = false;
    // What was so from the first may be none of this job's business.
    std::set<int> stopped_at_first;
    std::set<int> lost_at_first;
    std::map<int, double> throttled_since;
  };

  void update(Host& host, HostSnapshot snapshot) const;
  [[nodiscard]] static std::vector<const JobProcess*> staying_in(const Host& host, std::string_view state);
  [[nodiscard]] bool is_the_jobs(const HostSnapshot& snapshot, const DeviceInfo& gpu) const;
  [[nodiscard]] std::optional<HostSign> stopped() const;
  [[nodiscard]] std::optional<HostSign> lost_gpu() const;

  bool of_one_job_;
  double asked_ = 0;
  std::map<std::string, Host> hosts_;
};

}  // namespace mndiag::watch
