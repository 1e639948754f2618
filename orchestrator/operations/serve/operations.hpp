// What a head does for its caller.
#pragma once

#include "orchestrator/operations/doctor/doctor.hpp"
#include "orchestrator/operations/isolate.hpp"
#include "orchestrator/operations/serve/head_call.hpp"
#include "orchestrator/operations/status.hpp"
#include "orchestrator/operations/stop.hpp"
#include "orchestrator/operations/sweep/sweep.hpp"
#include "orchestrator/operations/triage/triage.hpp"
#include "orchestrator/run/diagnose.hpp"
#include "results/model/json.hpp"

namespace mndiag::serve {

template <class Result, class Request>
struct Operation {
  std::string_view name;
  Result (*perform)(const Request&, const run::OnProgress&);
  bool is_brief = false;  // A service that is full still does it.

  Result on(const HeadAddress& head, const Request& request, const run::OnProgress& on_progress) const {
    if (head.kind == HeadAddress::Kind::here) return perform(request, on_progress);
    try {
      return decode<Result>(call_head(head, name, encode(request), on_progress));
    } catch (const MalformedData& error) {
      throw CannotProceed(Stage::connection,
                          std::string("the head's result is unintelligible: ") + error.what(),
                          "Install the same mndiag here and on the head.");
    }
  }
};

inline constexpr Operation<Report, run::RunRequest> run_operation{
    "run", [](const run::RunRequest& request, const run::OnProgress& on_progress) {
      return run::diagnose(request, on_progress);
    }};
inline constexpr Operation<Report, run::RunRequest> isolate_operation{"isolate",
                                                                      operations::diagnose_and_isolate};
inline constexpr Operation<rendering::SweepReport, sweep::SweepRequest> sweep_operation{"sweep",
                                                                                        sweep::sweep};
inline constexpr Operation<doctor::DoctorResult, doctor::DoctorRequest> doctor_operation{"doctor",
                                                                                         doctor::doctor};
inline constexpr Operation<triage::TriageResult, triage::TriageRequest> triage_operation{"triage",
                                                                                         triage::triage};
inline constexpr Operation<operations::FleetStatus, operations::StatusRequest> status_operation{
    "status", operations::fleet_status, true};
inline constexpr Operation<operations::StoppedRun, operations::StopRequest> stop_operation{
    "stop", operations::stop_run, true};

inline constexpr std::tuple all_operations{run_operation,    isolate_operation, sweep_operation,
                                           doctor_operation, triage_operation,  status_operation,
                                           stop_operation};

}  // namespace mndiag::serve
