#include "orchestrator/run/nvidia_program.hpp"

#include <fmt/format.h>

#include <filesystem>

#include "orchestrator/run/questions.hpp"
#include "orchestrator/system/subprocess.hpp"
#include "orchestrator/transport/host_setup.hpp"
#include "workloads/catalogue/nvidia_parameters.hpp"
#include "workloads/catalogue/parameters.hpp"

namespace mndiag::run {

std::string nvidia_program_path() {
  const std::string path = os::environment_variable("DCGM_MNDIAG_MNUBERGEMM_PATH");
  return path.empty() ? "" : std::filesystem::absolute(path).lexically_normal();
}

RunRequest with_nvidia_program(RunRequest request) {
  const std::string path = nvidia_program_path();
  if (path.empty() || !catalogue::traits_of(request.workload).has_nvidia_program) return request;
  if (!request.drills.empty() || catalogue::asks_for_own_mnubergemm(request.parameters)) {
    request.notices.emplace_back(
        "DCGM_MNDIAG_MNUBERGEMM_PATH is not used, since drills, activities and gemm_size need mndiag's own "
        "mnubergemm.");
    return request;
  }
  request.parameters =
      catalogue::parameters_for_nvidia_program(std::move(request.parameters), request.tuning, path);
  std::erase_if(request.notices, [](const std::string& notice) {
    return notice.starts_with(catalogue::unused_tuning_notice);
  });
  request.notices.push_back(
      fmt::format("The workload is NVIDIA's {}, so the verdicts rest on its log.", printable(path)));
  return request;
}

std::vector<Problem> missing_program_problems(Fleet& fleet, const std::string& path) {
  if (path.empty()) return {};
  const auto answers = ask_every_host(fleet, transport::ProgramQuestion{path}, std::chrono::seconds(30));
  std::vector<Problem> problems;
  for (std::size_t host = 0; host < answers.size(); ++host) {
    const auto& [answer, error] = answers[host];
    if (!fleet.is_up(host) || (answer && answer->error.empty())) continue;
    problems.push_back(
        {Stage::executable, fleet.name(host),
         printable(fmt::format("{} {}", path, answer ? answer->error : "could not be looked for: " + error)),
         "Install NVIDIA's program at that path on every host, or unset DCGM_MNDIAG_MNUBERGEMM_PATH."});
  }
  return problems;
}

}  // namespace mndiag::run
