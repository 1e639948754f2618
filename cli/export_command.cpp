#include <fmt/format.h>

#include "cli/command.hpp"
#include "cli/run_options.hpp"
#include "orchestrator/operations/export/export.hpp"
#include "orchestrator/run/head.hpp"
#include "results/model/text.hpp"
#include "results/rendering/document.hpp"
#include "results/storage/stored_runs.hpp"

namespace mndiag::cli {
namespace {

class ExportCommand final : public CliCommand {
  void declare(Options& options) override {
    options.argument("RUN", name_, "The id of a run, a sweep or a qualification, 'last', or a path");
    options.text("--archive", "FILE", archive_, "The .tar.gz to write (mndiag-ID.tar.gz)");
    options.flag("--sudo", sudo_, "Run nvidia-bug-report.sh through sudo, which must not ask for a password");
    options.flag("--no-bug-report", no_bug_report_, "Do not run nvidia-bug-report.sh");
    options.flag("--offline", offline_, "Contact no host, and pack only what is stored");
    reach_.declare_access(options);
    options.text("--state-dir", "DIR", state_dir_, "Where runs are kept (~/.local/state/mndiag)");
  }

  int run(Console& console) override {
    vendor::ExportRequest request{.state_dir = run::state_directory(state_dir_)};
    request.result = storage::find_result(request.state_dir, name_);
    const auto own_name = request.result.filename() == "result.json"
                              ? absolute(request.result).parent_path().filename()
                              : request.result.stem();
    request.archive = std::filesystem::absolute(
        archive_.empty() ? fmt::format("mndiag-{}.tar.gz", own_name.string()) : archive_);
    if (std::error_code absent; equivalent(request.archive, request.result, absent))
      throw_usage("--archive names the result itself");
    if (!offline_)
      request.reach = {reach_.access(), os::Seconds(reach_.stall_timeout), !no_bug_report_, sudo_};
    const vendor::Exported exported = vendor::export_faulty_parts(request);

    Json document = rendering::document_header("export");
    document.update({{"run", exported.run},
                     {"archive", request.archive.string()},
                     {"parts", to_json_value(exported.parts)},
                     {"notices", exported.notices}});
    console.print(
        console.json ? rendering::document_text(document)
                     : fmt::format("{}\nWrote {}. It holds the hosts' logs, so read it before you send it.\n",
                                   exported.summary, printable(request.archive.string())));
    return 0;
  }

  std::string name_;
  std::string archive_;
  std::string state_dir_;
  HostOptions reach_;
  bool sudo_ = false;
  bool no_bug_report_ = false;
  bool offline_ = false;
};

}  // namespace

CommandEntry export_command() {
  return {"export",
          CommandKind::reading,
          "Pack what a vendor asks for about each faulty part of a stored result.",
          {"mndiag export last --archive evidence.tar.gz"},
          [] { return std::make_unique<ExportCommand>(); }};
}

}  // namespace mndiag::cli
