#pragma once

#include <chrono>
#include <functional>
#include <memory>

#include "results/model/rank_messages.hpp"

namespace mndiag::workload {

// A rank's line to whoever supervises it.
class Link {
 public:
  virtual ~Link() = default;

  [[nodiscard]] virtual const Assignment& assignment() const = 0;
  // From any thread.
  virtual void send(const FromRank& message) = 0;
  // From one thread.
  virtual std::optional<ToRank> receive(std::chrono::milliseconds timeout) = 0;
};

// Connects to the agent's socket, and sends it this process's output and last words too. The process ends
// when the agent goes away.
std::unique_ptr<Link> connect_to_agent(const std::string& socket_name, Introduction introduction);

// For a rank that mpirun started without mndiag: prints the records, and holds meetings over MPI, which must
// have started. `devices` are the host's; without any, each rank is a device of its own.
std::unique_ptr<Link> stand_alone(std::string workload, Dictionary parameters,
                                  const std::vector<std::string>& devices);

}  // namespace mndiag::workload
