#include <fmt/format.h>

#include <bit>
#include <utility>

#include "results/model/json.hpp"
#include "workloads/checks/paths.hpp"
#include "workloads/device/error.hpp"
#include "workloads/transfers/exercise.hpp"

namespace mndiag::workload {
namespace {

constexpr std::uint64_t chased_loads = 40'000;

// Transfers between two ranks each: by a mapping of the other end's buffer, or by messages.
class PairExercise final : public Exercise {
 public:
  PairExercise(Workbench& bench, const Orders& orders) : bench_(bench), rank_(bench.rank), orders_(orders) {
    for (const auto& transfer : orders.transfers) ends_.push_back(own_end_of(transfer));
    open_remote_buffer();
    if (orders.method.by_network) rank_.device().watch_adapters();
    connect();
    if (is_chase()) chase_result_ = rank_.device().allocate(sizeof(kernels::Chase::Result), Memory::pinned);
    if (communicator_)
      lead_in_ = rank_.device().allocate(ends_.size() * sizeof(kernels::Quad), Memory::device);
  }

  void prepare(std::uint32_t sample) override {
    for (const auto& end : ends_) {
      const kernels::Pattern pattern{sample_seed(end.transfer, sample)};
      if (!is_chase()) {
        bench_.fill_now(end.buffer, end.sends ? pattern : pattern.poison());
      } else if (end.sends) {
        bench_.setup.run([&](std::size_t) {
          bench_.setup.stream().launch(kernels::LayChain{end.buffer.as<std::uint64_t>(), chain(pattern.seed)},
                                       bench_.copy_grid(end.buffer));
        });
      }
    }
    if (is_chase()) *chase_result_.as<kernels::Chase::Result>() = {};
  }

  [[nodiscard]] bool has_copy() const override { return executed_ != nullptr; }

  void enqueue_copy(Stream& stream) override {
    const Region to = executed_->sends ? remote_ : executed_->buffer;
    const Region from = executed_->sends ? executed_->buffer : remote_;
    if (is_chase()) {
      stream.launch(kernels::Chase{from.as<std::uint64_t>(), chain(0).nodes, chased_loads,
                                   chase_result_.as<kernels::Chase::Result>()});
    } else if (orders_.method.engine == Engine::ce) {
      stream.copy(to, from);
    } else if (orders_.method.engine == Engine::tma) {
      stream.produce(to, [&] {
        stream.launch(kernels::BulkCopy{to.quads(), from.quads(), to.quad_count()}, bench_.bulk_copy_grid());
      });
    } else {
      stream.produce(to, [&] {
        stream.launch(kernels::Copy{to.quads(), from.quads(), to.quad_count()}, bench_.copy_grid(to));
      });
    }
  }

  [[nodiscard]] bool has_messages() const override { return communicator_ != nullptr; }

  void enqueue_messages(Stream& stream, bool lead_in) override {
    std::vector<Message> messages;
    for (const auto& end : ends_) {
      if (end.transfer.route != Route::message) continue;
      const auto position =
          static_cast<int>(std::ranges::find(orders_.group, end.peer) - orders_.group.begin());
      const Region tiny = lead_in_.part(messages.size() * sizeof(kernels::Quad), sizeof(kernels::Quad));
      messages.push_back({position, lead_in ? tiny : end.buffer, end.sends});
    }
    communicator_->exchange(stream, messages);
  }

  void check_communication() override {
    if (communicator_) communicator_->check();
  }

  void conclude(std::uint32_t sample, int /*iterations*/, Times times) override {
    for (auto& end : ends_) {
      const kernels::Pattern pattern{sample_seed(end.transfer, sample)};
      if (is_chase()) {
        if (&end == executed_) conclude_chase(end.leg, pattern.seed, sample > 0);
        continue;
      }
      if (end.sends) bench_.require_intact(end.buffer, pattern);
      if (!end.sends) note_check(end.leg, bench_.count_wrong_words(end.buffer, pattern));
      // A message has arrived only when its receiver says so.
      const double seconds = &end == executed_                                    ? times.copy
                             : end.transfer.route == Route::message && !end.sends ? times.messages
                                                                                  : 0;
      if (sample > 0 && seconds > 0)
        end.leg.values.push_back(static_cast<double>(orders_.bytes) / seconds / 1e9);
    }
  }

  std::vector<Leg> finish() override {
    remote_ = {};
    std::vector<Leg> legs;
    if (orders_.method.by_network && (!is_reused_ || rank_.device().properties().is_host))
      kept_adapters_ = rank_.device().adapters_used();
    for (auto& end : ends_) {
      end.leg.adapters = kept_adapters_;
      if (end.transfer.route == Route::message)
        end.leg.path = kept_path_ = is_reused_ ? kept_path_ : message_path(rank_, end.peer);
      legs.push_back(std::move(end.leg));
    }
    if (orders_.keep_communicator) {
      bench_.kept_pairs[orders_.group] = {std::move(communicator_), kept_path_, kept_adapters_};
    } else if (communicator_) {
      communicator_->close();
    }
    return legs;
  }

 private:
  struct End {
    Transfer transfer;
    bool sends;
    int peer;
    Region buffer;
    std::string handle;
    Leg leg;
  };

  [[nodiscard]] bool is_chase() const { return orders_.method.engine == Engine::chase; }
  [[nodiscard]] bool executes(const End& end) const {
    return end.transfer.route != Route::message && end.sends != orders_.method.read;
  }

  [[nodiscard]] kernels::Chain chain(std::uint32_t seed) const {
    return {std::bit_floor(orders_.bytes / (kernels::Chain::words_per_node * sizeof(std::uint64_t))), seed};
  }

  [[nodiscard]] Sharing sharing_of(const Transfer& transfer, bool of_source) const {
    if (transfer.route == Route::message) return Sharing::none;
    if (of_source ? orders_.method.from_host : orders_.method.to_host) return Sharing::fabric_host_memory;
    return transfer.route == Route::fabric ? Sharing::fabric : Sharing::peer;
  }

  End own_end_of(const Transfer& transfer) {
    const bool sends = transfer.from == rank_.number();
    const SharedBuffer& shared = bench_.pool.take(sharing_of(transfer, sends));
    return {transfer,      sends,         sends ? transfer.to : transfer.from,
            shared.buffer, shared.handle, {.id = transfer.id}};
  }

  void connect() {
    if (auto kept = bench_.kept_pairs.extract(orders_.group)) {
      communicator_ = std::move(kept.mapped().communicator);
      kept_path_ = kept.mapped().path;
      kept_adapters_ = kept.mapped().adapters;
      is_reused_ = true;
      rank_.connect({});  // The round's other ranks may have to.
      return;
    }
    if (!orders_.group.empty()) rank_.device().forget_transport();
    communicator_ = rank_.connect(orders_.group);
  }

  void open_remote_buffer() {
    Dictionary handles;
    for (auto& end : ends_) {
      if (executes(end)) executed_ = &end;
      if (!executes(end) && !end.handle.empty()) handles[std::to_string(end.transfer.id)] = end.handle;
    }
    Arrival arrival{.offer = encode(handles)};
    if (executed_ != nullptr) arrival.wanted = {executed_->peer};
    const Outcome outcome = rank_.meet(std::move(arrival));
    if (executed_ == nullptr) return;
    try {
      remote_ = rank_.device().open_shared(
          decode<Dictionary>(outcome.offers.at(0)).at(std::to_string(executed_->transfer.id)), orders_.bytes,
          sharing_of(executed_->transfer, !executed_->sends));
    } catch (const DeviceError& error) {
      // Either end may lack something, so it is a result of the pair, and the round goes on.
      if (error.source() != ErrorSource::fabric) throw;
      std::exchange(executed_, nullptr)->leg.import_error = error.what();
    }
  }

  static void note_check(Leg& leg, std::uint64_t wrong_words) {
    if (wrong_words != 0 && leg.wrong_data.empty())
      leg.wrong_data = fmt::format("{} word(s) arrived wrong", wrong_words);
    leg.verified = leg.wrong_data.empty();
  }

  void conclude_chase(Leg& leg, std::uint32_t seed, bool timed) {
    const kernels::Chain expected = chain(seed);
    std::uint64_t sum = 0;
    for (std::uint64_t load = 0, node = 0; load < kernels::Chase::untimed_loads + chased_loads; ++load)
      sum += node = expected.after(node);
    const auto& result = *chase_result_.as<kernels::Chase::Result>();
    note_check(leg, result.sum == sum ? 0 : 1);
    if (timed) leg.values.push_back(static_cast<double>(result.elapsed_ns) / chased_loads);
  }

  Workbench& bench_;
  Rank& rank_;
  const Orders& orders_;
  std::vector<End> ends_;
  End* executed_ = nullptr;
  Buffer remote_;
  Buffer lead_in_;
  Buffer chase_result_;
  std::unique_ptr<Communicator> communicator_;
  bool is_reused_ = false;
  Path kept_path_ = Path::unknown;  // NCCL logs these two only when it connects.
  std::vector<std::string> kept_adapters_;
};

}  // namespace

std::unique_ptr<Exercise> make_pair_exercise(Workbench& bench, const Orders& orders) {
  return std::make_unique<PairExercise>(bench, orders);
}

}  // namespace mndiag::workload
