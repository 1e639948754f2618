#pragma once

#include "cli/command.hpp"
#include "cli/head_option.hpp"
#include "cli/outputs.hpp"
#include "cli/run_options.hpp"
#include "orchestrator/operations/sweep/sweep.hpp"

namespace mndiag::cli {

// The command sweep, and all that qualify shares with it.
class FleetCommand : public CliCommand {
 public:
  void declare(Options& options) override;
  int run(Console& console) override;
  void show_failure(Console& console, const std::string& name, const Failure& failure) override;

 protected:
  // Adds to what a dry run shows.
  virtual void add_plan(const sweep::SweepRequest& /*request*/, Json& /*plan*/, std::string& /*text*/) const {
  }

  RunOptions run_options;
  std::vector<std::string> notices;

 private:
  void complete_request();
  int show_groups(Console& console) const;
  [[nodiscard]] rendering::SweepReport blank() const;
  void show(Console& console, const rendering::SweepReport& report) const;

  sweep::SweepRequest request_;
  Outputs outputs_;
  HeadOption head_;
  std::string group_by_;

  int max_concurrent_ = 0;
  bool strict_ = false;
  bool isolate_ = false;
  bool dry_run_ = false;
  bool quiet_ = false;
  bool verbose_ = false;
};

}  // namespace mndiag::cli
