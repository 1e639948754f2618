#include "simulator/nccl/communicator.hpp"

#include <algorithm>
#include <thread>

#include "simulator/core/environment.hpp"
#include "simulator/core/faults.hpp"
#include "simulator/core/process.hpp"
#include "simulator/nccl/bootstrap.hpp"
#include "simulator/nccl/log.hpp"

namespace mndiag::simulator {

Communicator::Communicator(Context& context, const ncclUniqueId& invitation, int size, int rank,
                           const ncclConfig_t& config)
    : context_(context),
      ordinal_(process().ordinal_of(context.gpu())),
      blocking_(config.blocking != 0),
      self_(new Participant{Meeting(invitation, size, rank, capabilities_of(context.gpu(), config.netName)),
                            rank}),
      random_(mix(cluster().seed + rank)) {}

ncclResult_t Communicator::start(Task task, bool may_finish_at_once) {
  task_ = std::move(task);
  task_was_polled_ = may_finish_at_once;
  if (blocking_) return finish_task();
  return may_finish_at_once ? poll_state() : ncclInProgress;
}

ncclResult_t Communicator::finish_task() {
  ncclResult_t state = ncclInProgress;
  task_was_polled_ = true;
  process().wait_until([&] { return (state = poll_state()) != ncclInProgress; });
  return state;
}

void Communicator::drop_task() {
  task_ = nullptr;
  if (promised_stream_) std::exchange(promised_stream_, nullptr)->awaits_nccl = false;
}

// A fault in the GPU shows here only if a task meets it; otherwise NCCL knows nothing of it.
ncclResult_t Communicator::poll_state() {
  if (error_ == ncclSuccess && self_->network_failed) {
    log_warning(ordinal_, "NET: Got completion from peer with status=12 opcode=0 len=0 vendor err 129");
    error_ = ncclRemoteError;
  }
  if (error_ == ncclSuccess && task_) {
    if (!std::exchange(task_was_polled_, true)) return ncclInProgress;
    const ncclResult_t state = context_.error() == cudaSuccess ? task_() : ncclUnhandledCudaError;
    if (state == ncclInProgress) return state;
    error_ = state;
  }
  drop_task();
  return error_;
}

void Communicator::require_ready() const {
  require(
      !task_,
      "the communicator was used after ncclInProgress, before ncclCommGetAsyncError had given ncclSuccess");
  require(!finalizing_, "the communicator has been finalized");
}

ncclResult_t Communicator::initialise() {
  const int version = cluster().nccl;
  log_info(ordinal_, fmt::format("NCCL version 2.{}.{}+simulated", version / 100 % 100, version % 100));
  const bool is_fast = member().capabilities.infiniband;
  if (cluster().libfabric) {
    log_info(ordinal_, is_fast ? "NET/OFI Selected provider is efa, fabric is efa-direct (found 4 nics)"
                               : "NET/OFI Selected provider is tcp, fabric is 10.77.0.0/24 (found 1 nics)");
  }
  if (is_fast && !cluster().libfabric) {
    std::string adapters;
    for (int rail = 0; rail < cluster().host_of(member().capabilities.gpu).gpus.count; ++rail)
      adapters += fmt::format(" [{0}]mlx5_{0}:1/IB", rail);
    log_info(ordinal_, fmt::format("NET/IB : Using{} [RO]; OOB eth0:0.0.0.0<0>", adapters));
  }
  log_info(ordinal_, fmt::format("Using network {}", cluster().libfabric ? "Libfabric"
                                                     : is_fast           ? "IB"
                                                                         : "Socket"));
  if (rank() == 0 && size() > 1) append_to_state_file("communicators", fmt::format("{}\n", size()));
  return start([this] { return try_to_initialise(); }, false);
}

ncclResult_t Communicator::try_to_initialise() {
  const auto members = self_->meeting.members();
  if (std::ranges::any_of(members, [](const Member& each) { return each.stage < Stage::joined; }))
    return ncclInProgress;
  self_->meeting.close_door();
  if (const ncclResult_t state = check_bootstrap(); state != ncclSuccess) return state;
  if (const ncclResult_t state = check_membership(); state != ncclSuccess) return state;

  const Capabilities& own = member().capabilities;
  const Nodes nodes = nodes_around(self_->meeting, rank());
  const std::string start = fmt::format("comm {} rank {}", static_cast<const void*>(this), rank());
  log_info(ordinal_,
           fmt::format("{} nRanks {} nNodes {} localRanks {} localRank {} MNNVL {:d}", start, size(),
                       nodes.count, nodes.local_ranks, nodes.local_rank, nodes.multi_node_nvlink));
  log_info(ordinal_,
           fmt::format("ncclCommInitRankConfig {} nranks {} cudaDev {} nvmlDev {} busId {:x}000 commId {:#x}"
                       " - Init COMPLETE",
                       start, size(), ordinal_, cluster().nvml_index(own.gpu), cluster().pci_bus(own.gpu),
                       self_->meeting.id()));
  return ncclSuccess;
}

// The first rank waits for ever for those that cannot reach it, which give up once they have used their
// retries.
ncclResult_t Communicator::check_bootstrap() {
  const Capabilities& root = self_->meeting.member(0).capabilities;
  const auto is_cut_off = [&](const Member& each) {
    return each.capabilities.host_hash != root.host_hash &&
           !(root.is_reachable && each.capabilities.is_reachable);
  };
  if (std::ranges::none_of(self_->meeting.members(), is_cut_off)) return ncclSuccess;
  const std::string setting = nccl_setting("NCCL_SOCKET_RETRY_CNT");
  const std::uint64_t retries = setting.empty() ? 34 : std::stoul(setting);
  if (!is_cut_off(member()) || real_time_ns() - created_ns_ < retries * (retries + 1) / 2 * 100'000'000)
    return ncclInProgress;
  log_warning(ordinal_,
              fmt::format("socketPollConnect: connect to 169.254.3.1<40417> returned Connection refused, "
                          "exceeded error retry count after {} attempts",
                          retries + 1));
  return ncclRemoteError;
}

// A rank without an IMEX channel fails, and the others are left waiting for it.
ncclResult_t Communicator::check_membership() {
  ncclResult_t state = ncclSuccess;
  for (int one = 0; one < size(); ++one) {
    for (int other = 0; other < size(); ++other) {
      const Capabilities& a = self_->meeting.member(one).capabilities;
      const Capabilities& b = self_->meeting.member(other).capabilities;
      if (one != other && a.gpu == b.gpu && a.host_hash == b.host_hash) {
        log_warning(ordinal_,
                    fmt::format("Duplicate GPU detected : rank {} and rank {} both on CUDA device {:x}000",
                                one, other, cluster().pci_bus(a.gpu)));
        return ncclInvalidUsage;
      }
      if (!joined_by_fabric(a, b) || has_imex_channel(a.gpu)) continue;
      state = ncclInProgress;
      if (one != rank()) continue;
      log_warning(ordinal_,
                  fmt::format("MNNVL (cliqueSize {}) is available but not working on this system. Check the "
                              "IMEX channel configuration (/dev/nvidia-caps-imex-channels).",
                              size()));
      return ncclSystemError;
    }
  }
  return state;
}

ncclResult_t Communicator::submit(const std::shared_ptr<Stream>& stream,
                                  const std::vector<Request>& requests) {
  require_ready();
  stream->require_observable();
  if (const ncclResult_t state = poll_state(); state != ncclSuccess) return state;
  const std::vector<Connection> missing = announce(requests);
  if (!missing.empty()) context_.require_free_to_wait("connecting NCCL's ranks");
  stream->awaits_nccl = true;
  promised_stream_ = stream;
  const auto task = [this, requests, missing] {
    if (!peers_have_called(missing)) return ncclInProgress;
    for (const Connection& connection : missing) {
      if (connected_.insert(connection).second) log_connection(self_->meeting, rank(), ordinal_, connection);
    }
    promised_stream_->awaits_nccl = false;
    enqueue(*promised_stream_, requests);
    return ncclSuccess;
  };
  return start(task, missing.empty() && mix(random_++) % 4 != 0);
}

// Tells the peers of these calls, and returns the connections that they need and do not have.
std::vector<Connection> Communicator::announce(const std::vector<Request>& requests) {
  std::vector<Connection> needed;
  for (const Request& request : requests) {
    const int peer = request.signature.rank;
    if (request.signature.verb == Verb::send) {
      self_->meeting.mailbox(rank(), peer).sender_called = true;
      needed.push_back({rank(), peer, false});
    } else if (request.signature.verb == Verb::receive) {
      self_->meeting.mailbox(peer, rank()).receiver_called = true;
      needed.push_back({peer, rank(), false});
    } else {
      ++member().collectives_called;
      const bool in_switch = self_->reduces_in_switch(request);
      needed.push_back({(rank() + size() - 1) % size(), rank(), true, in_switch});
      needed.push_back({rank(), (rank() + 1) % size(), true, in_switch});
    }
  }
  std::erase_if(needed, [this](const Connection& connection) { return connected_.contains(connection); });
  return needed;
}

bool Communicator::peers_have_called(const std::vector<Connection>& connections) const {
  const Meeting& meeting = self_->meeting;
  return std::ranges::all_of(connections, [&](const Connection& connection) {
    const auto [from, to, for_collectives, in_switch] = connection;
    if (for_collectives)
      return meeting.member(from).collectives_called > 0 && meeting.member(to).collectives_called > 0;
    return meeting.mailbox(from, to).sender_called && meeting.mailbox(from, to).receiver_called;
  });
}

// A communicator's work runs in the order of the calls, whatever the streams.
void Communicator::enqueue(Stream& stream, const std::vector<Request>& requests) {
  std::vector<Request> messages;
  std::vector<Routes> transfers;
  for (const Request& request : requests) {
    if (request.signature.verb == Verb::send)
      transfers.push_back({self_->route(rank(), request.signature.rank)});
    if (request.is_message()) {
      messages.push_back(request);
      continue;
    }
    const auto run = [self = self_, request](Execution& execution) {
      run_collective(execution, *self, request);
    };
    last_work_ =
        stream.enqueue({.name = "NCCL collective", .run = run, .is_communication = true}, last_work_);
  }
  if (messages.empty()) return;
  const auto run = [self = self_, messages](Execution& execution) {
    run_messages(execution, *self, messages);
  };
  last_work_ = stream.enqueue({.name = "NCCL send or receive",
                               .run = run,
                               .transfers = transfers,
                               .sends_to_all_at_once = true,
                               .is_communication = true},
                              last_work_);
}

ncclResult_t Communicator::finalize() {
  require_ready();
  context_.require_free_to_wait("finalizing a communicator");
  finalizing_ = true;
  return start([this] { return try_to_finalize(); }, false);
}

// The ranks on one host finalize together.
ncclResult_t Communicator::try_to_finalize() {
  if (!poll(last_work_)) return ncclInProgress;
  member().stage = Stage::finalized;
  for (int other = 0; other < size(); ++other) {
    const Member& peer = self_->meeting.member(other);
    const bool is_local = peer.capabilities.host_hash == member().capabilities.host_hash;
    if (is_local && peer.stage == Stage::joined && self_->meeting.is_alive(other)) return ncclInProgress;
  }
  return ncclSuccess;
}

void Communicator::destroy() {
  require(!task_, "the communicator was destroyed while ncclCommGetAsyncError still gave ncclInProgress");
  require(error_ == ncclSuccess, "a communicator that has failed must be aborted");
  require(finalizing_ || blocking_,
          "a non-blocking communicator must be finalized first, or this call blocks");
  if (!finalizing_) finalize();
}

// Blocks until the communicator's kernels have ended, which one that is stuck never does.
void Communicator::abort() {
  if (promised_stream_) {  // So that a caller who uses the stream without waiting for this is caught every
                           // time.
    const Unlocked unlocked;
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
  drop_task();
  if (error_ == ncclSuccess) error_ = ncclInternalError;
  self_->aborting = true;
  if (member().stage != Stage::finalized) member().stage = Stage::aborted;
  member().mail.ring();
  self_->meeting.table().collective_done.ring();
  process().wait_until([this] { return poll(last_work_); });
}

}  // namespace mndiag::simulator
