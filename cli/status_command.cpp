#include <fmt/format.h>
#include <unistd.h>

#include "cli/head_option.hpp"
#include "results/model/text.hpp"
#include "results/rendering/document.hpp"
#include "results/rendering/table.hpp"

namespace mndiag::cli {
namespace {

std::string holder_text(const transport::HeldDevice& device) {
  if (device.holder) return fmt::format("run {} of user {}", device.holder->run, device.holder->user);
  std::vector<std::string> processes;
  for (const auto& process : device.processes) processes.push_back(describe(process));
  return join(processes, ", ");
}

// Devices in the same state share a row.
std::string status_table(const operations::FleetStatus& status) {
  std::map<std::tuple<std::string, std::string, std::string>, std::vector<std::string>> devices;
  std::map<std::string, std::vector<HostChoice>> unknown;
  for (const auto& host : status.hosts) {
    if (host.error) unknown[*host.error].push_back({host.hostname});
    for (const auto& device : host.devices) {
      devices[{std::string(device_noun(device.backend)), std::string(name_of(device.state)),
               holder_text(device)}]
          .push_back(device_name(host.hostname, device.id));
    }
  }
  std::vector<rendering::Row> rows{{"Devices", "Kind", "State", "Held by"}};
  for (const auto& [use, names] : devices)
    rows.push_back({fold_device_names(names), std::get<0>(use), std::get<1>(use), std::get<2>(use)});
  for (const auto& [error, hosts] : unknown) rows.push_back({host_list_text(hosts), "", "unknown", error});
  const std::string runs = rendering::paragraph(
      "Your runs on the head: ", status.runs.empty() ? "none" : join(status.runs, ", "), Console::style());
  return rows.size() > 1 ? rendering::columns(rows, Console::style()) + "\n" + runs : runs;
}

class StatusCommand final : public CliCommand {
  void declare(Options& options) override {
    reach_.declare(options);
    head_.declare(options);
    options.text("--backend", "NAME", backend_, "Whose devices to list: cuda (the default) or cpu");
  }

  int run(Console& console) override {
    const bool has_hosts = !reach_.host_lists.empty() || std::getenv("SLURM_JOB_NODELIST") != nullptr;
    const operations::StatusRequest request{has_hosts ? reach_.hosts().hosts : std::vector<HostChoice>{},
                                            parse_backend(backend_), reach_.access(), reach_.stall_timeout};
    const operations::FleetStatus status = head_.perform(serve::status_operation, request, reach_);
    Json document = rendering::document_header("status", status.failure);
    document.update({{"hosts", to_json_value(status.hosts)}, {"runs", status.runs}});
    console.print(console.json ? rendering::document_text(document) : status_table(status));
    if (status.failure && !console.json)
      Console::print_error(rendering::failure_text(*status.failure, style_of(STDERR_FILENO)));
    return status.failure ? exit_status(*status.failure) : 0;
  }

  HostOptions reach_;
  HeadOption head_;
  std::string backend_ = "cuda";
};

}  // namespace

CommandEntry status_command() {
  return {"status",
          CommandKind::managing,
          "Show who holds which GPUs, and your running runs.",
          {"mndiag status --hostList 'node[01-04]'"},
          [] { return std::make_unique<StatusCommand>(); }};
}

}  // namespace mndiag::cli
