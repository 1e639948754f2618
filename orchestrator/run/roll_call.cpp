#include "orchestrator/run/roll_call.hpp"

#include <utility>

namespace mndiag::run {

void RollCall::note(const Record& record) {
  const auto reach = [&](auto... milestones) { (mark(record.rank, milestones), ...); };
  std::visit(Overloaded{
                 [&](const record::Started&) { reach(started); },
                 [&](const record::Ready&) { reach(ready); },
                 [&](const record::Completed&) { reach(completed, halted, answered); },
                 [&](const record::SatOut&) { reach(ready, completed, halted, answered); },
                 [&](const record::Halted&) { reach(halted); },
                 [&](const record::Probe&) { reach(halted, answered); },
                 [&](const record::Silent&) { reach(halted, answered); },
                 [&](const record::HostLost&) { reach(halted, answered); },
                 [&](const record::Error& error) {
                   if (error.context_lost) reach(lost_context);
                 },
                 [&](const record::Ended& ended) {
                   reach(halted, answered);
                   const bool by_itself = ended.ending == Ending::exited || ended.ending == Ending::aborted;
                   if (by_itself && ended.state.phase == launch_phase) reach(gave_up_launching);
                 },
                 [](const auto&) {},
             },
             record.observed);
}

void RollCall::mark(int rank, Milestone milestone) {
  if (!std::exchange(reached_.at(rank).at(milestone), true)) ++counts_.at(milestone);
}

}  // namespace mndiag::run
