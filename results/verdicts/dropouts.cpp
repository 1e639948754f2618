#include "results/verdicts/dropouts.hpp"

#include <algorithm>

namespace mndiag::verdicts {
namespace {

// A firewall drops every knock, so only those that are lost among others that get through count.
bool is_troubled(const Witness& witness) {
  return witness.faltered || witness.from_head == Reception::some || witness.to_head == Reception::some;
}

bool head_is_in_trouble(const std::vector<Witness>& witnesses) {
  std::ptrdiff_t examined = 0;
  std::ptrdiff_t troubled = 0;
  for (const auto& witness : witnesses) {
    examined += witness.from_head != Reception::unknown ? 1 : 0;
    troubled += witness.from_head != Reception::unknown && is_troubled(witness) ? 1 : 0;
  }
  return 2 * troubled > examined ||
         2 * std::ranges::count(witnesses, true, &Witness::faltered) > std::ssize(witnesses);
}

// The best that any peer has, of those whose knocks are known to get somewhere.
Reception reception_by_peers(const std::vector<Witness>& witnesses) {
  Reception best = Reception::unknown;
  for (const auto& witness : witnesses) {
    if (std::max(witness.to_head, witness.to_lost_host) > Reception::none)
      best = std::max(best, witness.to_lost_host);
  }
  return best;
}

}  // namespace

DropoutCause cause_of_dropout(Reception from_head, const std::vector<Witness>& witnesses) {
  const Reception from_peers = reception_by_peers(witnesses);
  const bool hosts_answer_knocks = std::ranges::any_of(
      witnesses, [](const Witness& witness) { return witness.from_head > Reception::none; });
  if (hosts_answer_knocks && from_peers == Reception::none && from_head <= Reception::none)
    return DropoutCause::host;
  if (head_is_in_trouble(witnesses)) return DropoutCause::head;
  if (from_head == Reception::all)
    return DropoutCause::host;  // Its kernel answers, and its processes do not.
  return witnesses.empty() || from_peers == Reception::all ? DropoutCause::doubtful : DropoutCause::host;
}

}  // namespace mndiag::verdicts
