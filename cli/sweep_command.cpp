#include "cli/fleet_command_base.hpp"

namespace mndiag::cli {

CommandEntry sweep_command() {
  return {"sweep",
          CommandKind::testing,
          "Run one workload on a fleet in concurrent groups, going on past hosts that are bad or busy.",
          {"mndiag sweep --hostList @hosts --group-size 8 -p time_to_run=5m",
           "mndiag sweep --partition gpu --budget 2h -p time_to_run=2m"},
          [] { return std::make_unique<FleetCommand>(); }};
}

}  // namespace mndiag::cli
