#include "workloads/catalogue/parameters.hpp"

#include <gmock/gmock.h>

#include "tests/results/usage_error.hpp"

namespace mndiag {
namespace {

using ::testing::HasSubstr;

TEST(Parameters, DcgmsDefaultsHoldAndLaterSettingsWin) {
  const auto resolved = catalogue::resolve_parameters(
      catalogue::find_workload("MNUBERGEMM"),
      {"mnubergemm.duty=.25; MNUBERGEMM.Duty = 1;", "mnubergemm.MM_N=0;dynamic_adj"});
  const catalogue::Parameters parameters("mnubergemm", resolved.values);
  EXPECT_EQ(parameters.integer("time_to_run"), 3600);
  EXPECT_EQ(parameters.real("freq"), 10000);
  EXPECT_EQ(parameters.real("duty"), 1);
  EXPECT_THAT(resolved.notices, ::testing::ElementsAre(HasSubstr("mnubergemm.MM_N, dynamic_adj")));
}

TEST(Parameters, RefusalsNameTheCause) {
  for (const auto& [text, cause] : Dictionary{
           {"mnubergemm.time_to_ran=3", "did you mean 'mnubergemm.time_to_run'"},
           {"mnubergem.freq=3", "did you mean 'mnubergemm.freq'"},
           {"time_to_run=0", "from 1 to"},
           {"time_to_run=1.5", "whole number"},
           {"time_to_run=3x", "'3x'"},
           {"duty=nan", "'nan'"},
           {"duty=0,5", "'0,5'"},
           {"duty", "needs a value"},
           {"activities=", "no choice"},
           {"activities=gemm,cpy", "did you mean 'copy'"},
       }) {
    EXPECT_THAT(usage_error_of([&setting = text] {
                  catalogue::resolve_parameters(catalogue::find_workload("mnubergemm"), {setting});
                }),
                HasSubstr(cause));
  }
}

TEST(Parameters, EveryDefaultIsValid) {
  for (const auto& workload : catalogue::workloads()) {
    for (const auto& spec : workload.parameters) {
      if (spec.default_value.empty() || spec.type == catalogue::ParameterType::flag) continue;
      EXPECT_EQ(catalogue::resolve_parameters(workload, {spec.name + "=" + spec.default_value}).values,
                catalogue::resolve_parameters(workload, {}).values);
    }
  }
}

}  // namespace
}  // namespace mndiag
