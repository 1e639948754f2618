// What the coordinator orders in the transfer workloads, and what the ranks answer. It travels as the offers
// of the meetings that are marked for the director.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "results/model/vocabulary.hpp"

namespace mndiag {

MNDIAG_ENUM(Engine, ce, sm, tma, chase,  // Dependent loads, for latency.
            multicast_store, multicast_ce, multicast_add, multicast_sum, multicast_tma_store,
            multicast_tma_add)

constexpr bool is_multicast(Engine engine) { return engine >= Engine::multicast_store; }

constexpr bool accumulates(Engine engine) {
  return engine == Engine::multicast_add || engine == Engine::multicast_tma_add;
}
// Of an engine that accumulates, so that its sums stay exact.
inline constexpr int most_accumulations = 64;

// How one device reaches another.
MNDIAG_ENUM(Route,
            peer,     // It maps the memory of another device on its host.
            fabric,   // It maps memory in its NVLink domain, through IMEX.
            message)  // NCCL or MPI send and receive.

struct Method {
  Engine engine = Engine::ce;
  bool read = false;       // The destination's device does the work, instead of the source's.
  bool from_host = false;  // The source is host memory that is exported over the fabric (EGM).
  bool to_host = false;
  bool by_network = false;  // Between hosts, even those that NVLink joins.
  MNDIAG_FIELDS(engine, read, from_host, to_host, by_network)
};

struct Transfer {
  int id = 0;  // Within its round.
  int from = 0;
  int to = 0;  // -1 in a multicast, which `from` issues.
  Route route = Route::peer;
  std::uint32_t seed = 0;
  MNDIAG_FIELDS(id, from, to, route, seed)
};

// One rank's part in a round of transfers that run at the same time. It executes at most one that is mapped.
struct Orders {
  std::vector<Transfer>
      transfers;  // Those that it is an end of, or all of a multicast. None: the work is done.
  Method method;
  int participants = 0;
  std::vector<int> group;  // Those it shares a communicator or a multicast object with.
  std::uint64_t bytes = 0;
  int iterations = 1;  // At most: a slow transfer gets fewer.
  int samples = 1;
  bool fresh_buffers = false;
  bool keep_busy =
      false;  // Go on copying until all have finished, so that the last do not find the fabric idle.
  bool keep_communicator = false;  // Of a pair, for its later rounds.
  MNDIAG_FIELDS(transfers, method, participants, group, bytes, iterations, samples, fresh_buffers, keep_busy,
                keep_communicator)
};

struct Abilities {
  std::uint64_t free_bytes = 0;
  std::uint64_t largest_useful_bytes = 0;  // Caps a default buffer size on a small device.
  std::vector<int> mappable;               // Ranks on the same host.
  bool fabric = false;
  bool multicast = false;  // Between hosts it needs `fabric` too.
  bool host_memory = false;
  bool bulk_copies = false;
  bool multicast_by_copy_engine = false;
  bool multicast_by_bulk_copy = false;
  MNDIAG_FIELDS(free_bytes, largest_useful_bytes, mappable, fabric, multicast, host_memory, bulk_copies,
                multicast_by_copy_engine, multicast_by_bulk_copy)
};

// What one end saw of a transfer.
struct Leg {
  int id = 0;
  std::vector<double> values;  // From the end that timed it: GB/s, or ns for a chase.
  Path path = Path::unknown;   // From the end that timed it, for messages.
  bool verified = false;       // From the end that checked the data, if all of it was right.
  std::string wrong_data;
  std::string import_error;
  std::vector<std::string> adapters;  // That this end used, in a transfer by network, if it can tell.
  MNDIAG_FIELDS(id, values, path, verified, wrong_data, import_error, adapters)
};

struct Debrief {
  Abilities abilities;  // In a launch's first.
  std::vector<Leg> legs;
  MNDIAG_FIELDS(abilities, legs)
};

}  // namespace mndiag
