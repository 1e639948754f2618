// Turns the hosts' answers to an SnapshotQuestion into what the attribution engine takes.
#pragma once

#include <map>

#include "results/attribution/analysis.hpp"
#include "results/model/hang_question.hpp"
#include "results/model/host_snapshot.hpp"

namespace mndiag::attribution {

// Seconds since 1970.
double epoch_time(std::chrono::system_clock::time_point time = std::chrono::system_clock::now());

// The skew is the least that explains a snapshot taken between `asked` and `answered`, by this clock.
HostClock clock_of(const HostSnapshot& snapshot, double asked, double answered);

// A host's own name and its addresses.
std::vector<std::string> aliases_of(const HostSnapshot& snapshot);
// Takes those by host. One that several hosts have, as Docker's bridge is, names none of them.
void add_addresses(Analysis& analysis, const std::map<std::string, std::vector<std::string>>& aliases);

// NVML's 00000000:3B:00.0 as the driver's messages have it, 0000:3b:00.
std::string driver_address(const std::string& bus_id);

// The GPUs that are lost. The driver also withholds healthy ones, as from a login that is confined to another
// job.
std::vector<Fact> facts_about_gpus(const HostSnapshot& snapshot);
// For a rank that is stopped, or stays in the kernel.
Fact fact_about(const JobProcess& process);
Fact fact_about(const LiveRank& rank);
Fact fact_of_no_answer(const std::string& host);

// A dump or a RAS report that was collected.
struct HangFile {
  std::string host;  // Whose rank it is of; empty if that is not known.
  std::string name;
  std::string text;
  std::string error;
};

struct HangEvidence {
  std::map<std::string, std::vector<Fact>> ranks;  // By host.
  std::vector<HangFile> files;
};

// Whether it is one of the names that an agent gives to a log, and so safe as a file's.
bool is_log_name(std::string_view name);

}  // namespace mndiag::attribution
