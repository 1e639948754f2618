#include "orchestrator/run/inquest.hpp"

#include <future>

#include "orchestrator/run/questions.hpp"
#include "orchestrator/transport/knocks.hpp"

namespace mndiag::run {
namespace {

using verdicts::Reception;

// With these, loss of 30% goes unseen on a path once in 300 times, and no process opens more than 800
// sockets.
constexpr int knocks_each = 16;
constexpr std::size_t most_knocked_on = 40;
constexpr std::size_t most_asked = 8;

// Spread over the list, whose neighbours are likely to share a switch.
std::vector<std::size_t> some_remote_hosts(const Fleet& fleet, bool up, std::size_t most) {
  std::vector<std::size_t> all;
  for (std::size_t host = 0; host < fleet.size(); ++host) {
    if (fleet.is_up(host) == up && !transport::is_local_host(fleet.name(host))) all.push_back(host);
  }
  std::vector<std::size_t> some(std::min(most, all.size()));
  for (std::size_t i = 0; i < some.size(); ++i) some[i] = all[i * all.size() / some.size()];
  return some;
}

// One machine's knocks, by the host that was knocked on. The head comes after the last host.
class Knocks {
 public:
  Knocks(const NetworkChoice& network, std::vector<std::size_t> targets, const std::vector<std::size_t>& more)
      : targets_(std::move(targets)) {
    targets_.insert(targets_.end(), more.begin(), more.end());
    for (const std::size_t target : targets_) {
      const auto& address = target < network.hosts.size() ? network.hosts[target] : network.head;
      question.addresses.push_back(address ? address->address : "");
    }
  }

  [[nodiscard]] Reception on(std::size_t target,
                             const std::optional<transport::KnockQuestion::Answer>& answer) const {
    const auto place = static_cast<std::size_t>(std::ranges::find(targets_, target) - targets_.begin());
    if (!answer || place >= std::min(targets_.size(), answer->answered.size()) ||
        question.addresses[place].empty())
      return Reception::unknown;
    const int answered = answer->answered[place];
    return answered == 0 ? Reception::none : answered < knocks_each ? Reception::some : Reception::all;
  }

  transport::KnockQuestion question{.knocks = knocks_each};

 private:
  std::vector<std::size_t> targets_;
};

std::optional<transport::KnockQuestion::Answer> knock_from_here(
    const transport::KnockQuestion& question) try {
  return transport::knock(question);
} catch (const std::system_error&) {
  return std::nullopt;
}

}  // namespace

std::map<std::size_t, verdicts::DropoutCause> hold_inquest(Fleet& fleet, const NetworkChoice& network) {
  const std::size_t head = fleet.size();
  const auto lost = some_remote_hosts(fleet, false, most_knocked_on);
  const auto asked = some_remote_hosts(fleet, true, lost.empty() ? 0 : most_asked);
  const Knocks by_head(network, lost, asked);
  const Knocks by_peers(network, lost, {head});

  auto knocking = std::async(std::launch::async, knock_from_here, by_head.question);
  std::vector<std::optional<transport::KnockQuestion>> questions(fleet.size());
  for (const std::size_t host : asked) questions[host] = by_peers.question;
  const auto answers = ask_hosts(fleet, questions, os::Seconds(5));
  fleet.wait_until([&] { return knocking.wait_for(os::Seconds(0)) == std::future_status::ready; });
  const auto own_answer = knocking.get();

  const auto still_there = some_remote_hosts(fleet, true, fleet.size());
  std::map<std::size_t, verdicts::DropoutCause> causes;
  for (std::size_t host = 0; host < fleet.size(); ++host) {
    if (fleet.is_up(host)) continue;
    std::vector<verdicts::Witness> witnesses;
    for (const std::size_t peer : still_there) {
      const auto& answer = answers[peer].value;
      witnesses.push_back({fleet.has_faltered(peer) || (questions[peer] && !answer),
                           by_head.on(peer, own_answer), by_peers.on(head, answer),
                           by_peers.on(host, answer)});
    }
    causes[host] = transport::is_local_host(fleet.name(host))
                       ? verdicts::DropoutCause::host
                       : verdicts::cause_of_dropout(by_head.on(host, own_answer), witnesses);
  }

  // A host that got no knock, being one of very many or lost just now, has the doubt that any other has.
  auto most_lenient = verdicts::DropoutCause::host;
  for (const std::size_t host : lost) most_lenient = std::max(most_lenient, causes.at(host));
  for (const std::size_t host : some_remote_hosts(fleet, false, fleet.size())) {
    if (!std::ranges::binary_search(lost, host)) causes[host] = std::max(causes[host], most_lenient);
  }
  return causes;
}

}  // namespace mndiag::run
