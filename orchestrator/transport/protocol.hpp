// What the coordinator and an agent say to each other, one JSON object a line.
#pragma once

#include "results/model/inventory.hpp"
#include "results/model/rank_messages.hpp"

namespace mndiag::transport {

inline constexpr int protocol_version = 2;

namespace message {

// The agent's first line, after whatever the login shell printed. Its form never changes.
struct Hello {
  int protocol = 0;
  std::string version;
  MNDIAG_MESSAGE(mndiag_agent, protocol, version)
};

// An agent that gets none for `seconds` ends its processes and its reservations.
struct Renew {
  double seconds = 0;
  MNDIAG_MESSAGE(renew, seconds)
};

struct Alive {
  MNDIAG_MESSAGE(alive, )
};

struct Survey {
  Backend backend = Backend::cuda;
  std::vector<int> cpu_devices;
  Dictionary environment;  // What the ranks get on top of the agent's own.
  MNDIAG_MESSAGE(survey, backend, cpu_devices, environment)
};

struct Surveyed {
  Inventory inventory;
  bool job_chose_gpus = false;  // The inventory has only those that Slurm gave the job.
  MNDIAG_MESSAGE(surveyed, inventory, job_chose_gpus)
};

// Takes the devices, all or none, and prepares for their ranks.
struct Reserve {
  std::string run_id;
  Assignment assignment;
  std::vector<std::string> ignored_processes;
  MNDIAG_MESSAGE(reserve, run_id, assignment, ignored_processes)
};

struct Reserved {
  Dictionary holders;  // By UUID, of the devices that another run has.
  MNDIAG_MESSAGE(reserved, holders)
};

// Runs Open MPI's daemon, as ssh would.
struct StartDaemon {
  std::string command;
  MNDIAG_MESSAGE(start_daemon, command)
};

struct DaemonEnded {
  int code = 0;
  int signal = 0;
  MNDIAG_MESSAGE(daemon_ended, code, signal)
};

struct Output {
  int rank = -1;  // Negative for the daemon.
  std::string text;
  MNDIAG_MESSAGE(output, rank, text)
};

// Tests a rank's device in a fresh process. The answer is a Probe record.
struct StartProbe {
  int rank = 0;
  MNDIAG_MESSAGE(start_probe, rank)
};

// Ends every process of the run on the host.
struct Stop {
  bool release = false;          // And then the reservations and the agent.
  std::vector<int> sitting_out;  // In the next launch.
  MNDIAG_MESSAGE(stop, release, sitting_out)
};

struct Stopped {
  std::vector<std::string> survivors;  // While there are any, the devices stay reserved.
  MNDIAG_MESSAGE(stopped, survivors)
};

// See orchestrator/agent/answers/answer.hpp.
struct Query {
  int id = 0;
  std::string topic;
  std::string question;
  MNDIAG_MESSAGE(query, id, topic, question)
};

struct Reply {
  int id = 0;
  std::string answer;
  std::string error;  // Why there is no answer.
  MNDIAG_MESSAGE(reply, id, answer, error)
};

// The agent cannot go on.
struct GaveUp {
  std::string reason;
  MNDIAG_MESSAGE(gave_up, reason)
};

}  // namespace message

using ToAgent = std::variant<message::Renew, message::Survey, message::Reserve, message::StartDaemon, Outcome,
                             Halt, message::StartProbe, message::Stop, message::Query>;
using FromAgent =
    std::variant<message::Hello, message::Alive, message::Surveyed, message::Reserved, message::DaemonEnded,
                 message::Output, Record, Arrival, message::Stopped, message::GaveUp, message::Reply>;

// Decoding throws MalformedData.
std::string encode_to_agent(const ToAgent& message);
std::string encode_from_agent(const FromAgent& message);
ToAgent decode_to_agent(std::string_view line);
FromAgent decode_from_agent(std::string_view line);

// Where a run's ranks find their host's agent.
std::string rank_socket_name(std::string_view run_id);

// Within an installation.
std::string workload_program(Backend backend);

}  // namespace mndiag::transport
