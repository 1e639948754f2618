#include "workloads/cuda/nccl_log.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <strings.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>

#include "results/model/nccl_transport.hpp"
#include "workloads/device/error.hpp"

namespace mndiag::workload::cuda {
namespace {

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

void direct_log_to(int descriptor) {
  if (strcasecmp(variable("NCCL_DEBUG").c_str(), "TRACE") != 0) setenv("NCCL_DEBUG", "INFO", 1);
  // The connection lines belong to INIT, and from 2.24 the interface to BOOTSTRAP. A leading ^ lists what to
  // leave out.
  const std::string subsystems = variable("NCCL_DEBUG_SUBSYS");
  const bool keep = !subsystems.empty() && subsystems.front() != '^';
  setenv("NCCL_DEBUG_SUBSYS", ((keep ? subsystems : "ENV") + ",INIT,BOOTSTRAP").c_str(), 1);
  setenv("NCCL_DEBUG_FILE", fmt::format("/proc/self/fd/{}", descriptor).c_str(), 1);
}

bool sockets_requested() {
  return strcasecmp(variable("NCCL_NET").c_str(), "Socket") == 0 || variable("NCCL_IB_DISABLE") == "1" ||
         variable("FI_PROVIDER") == "tcp";
}

}  // namespace

NcclLog::NcclLog() {
  // Neither end is ever closed: NCCL may write until the process ends.
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0 || fcntl(ends[0], F_SETFL, O_NONBLOCK) != 0) {
    throw DeviceError(ErrorSource::prerequisite, "no pipe could be made for NCCL's log");
  }
  read_end_ = ends[0];
  direct_log_to(ends[1]);
  reader_ = std::jthread([this](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      pollfd readable{read_end_, POLLIN, 0};
      poll(&readable, 1, 100);
      read_available();
    }
  });
}

NcclLog::~NcclLog() { read_available(); }

Transport NcclLog::transport() {
  read_available();
  const std::scoped_lock lock(mutex_);
  // Asked now, because NCCL has by now added the settings of nccl.conf to the environment.
  transport_.sockets_requested = sockets_requested();
  Transport known = transport_;
  const bool has_evidence =
      known.nodes > 0 || known.peer_to_peer || known.shared_memory || !known.between_hosts.empty();
  if (spans_hosts_ && !has_evidence) known.between_hosts = {Path::unknown};
  return known;
}

// To NCCL, all the hosts that NVLink joins are one node. Its connection lines do not tell them apart.
void NcclLog::note_joined(const Membership& membership) {
  read_available();
  const std::scoped_lock lock(mutex_);
  spans_hosts_ |= std::ssize(membership.ranks) > membership.on_host;
  if (transport_.ranks_in_nvlink_domain > membership.on_host)
    add_path_between_hosts(Path::nvlink, transport_);
}

void NcclLog::forget() {
  read_available();
  const std::scoped_lock lock(mutex_);
  transport_ = {.has_fast_network = transport_.has_fast_network,
                .network = transport_.network,
                .libfabric_over_tcp = transport_.libfabric_over_tcp,
                .bootstrap = transport_.bootstrap,
                .net_devices = transport_.net_devices};
  spans_hosts_ = false;
}

void NcclLog::read_available() {
  const std::scoped_lock lock(mutex_);
  std::array<char, 4096> chunk{};
  for (ssize_t count = 0; (count = read(read_end_, chunk.data(), chunk.size())) > 0;) {
    std::fwrite(chunk.data(), 1, static_cast<std::size_t>(count), stderr);
    partial_line_.append(chunk.data(), static_cast<std::size_t>(count));
    for (std::size_t end = 0; (end = partial_line_.find('\n')) != std::string::npos;) {
      read_nccl_log_line(std::string_view(partial_line_).substr(0, end), transport_);
      partial_line_.erase(0, end + 1);
    }
  }
}

}  // namespace mndiag::workload::cuda
