#include <gmock/gmock.h>

#include "results/checks/checks.hpp"
#include "results/model/criteria.hpp"
#include "results/model/failure.hpp"
#include "results/model/text.hpp"
#include "results/model/xid.hpp"

namespace mndiag {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

TEST(FaultTable, EveryFindingHasItsPlaceAndSomethingToDo) {
  for (const auto& row : fault_table()) {
    EXPECT_EQ(parse_fault_code(name_of(row.code), ""), row.code);
    const Finding finding = locate(finding_of(row.code, "it broke"), {"a=1"}, Backend::cuda);
    EXPECT_EQ(finding.message, "a GPU 1: it broke");
    EXPECT_THAT(finding.next_step, ::testing::MatchesRegex("a GPU 1: [A-Z].*\\."));
    EXPECT_TRUE(finding.remedy != Remedy::none || row.code == FaultCode::job_error) << name_of(row.code);
  }
}

TEST(FaultTable, AnXidThatIsAnErrorHasARemedy) {
  for (const auto& row : xid_table())
    EXPECT_TRUE(row.severity() == Severity::warning || row.remedy != Remedy::none) << row.xid;
  EXPECT_EQ(xid_row(79).code, FaultCode::gpu_lost);
  EXPECT_EQ(xid_row(79).remedy, row_of(FaultCode::gpu_lost).remedy);
}

TEST(FaultTable, FindingsThatCallForTheSameShareAStep) {
  const auto on = [](FaultCode code, const char* device) {
    return locate(finding_of(code, ""), {device}, Backend::cuda);
  };
  EXPECT_THAT(
      next_steps_of({on(FaultCode::row_remap_pending, "n1=0"), on(FaultCode::ecc_uncorrectable, "n1=0"),
                     on(FaultCode::ecc_uncorrectable, "n2=0")},
                    Backend::cuda),
      ElementsAre("n[1-2] GPU 0: Drain the host and reset the GPU."));
}

TEST(Severities, MistakesAreNamed) {
  const auto complaint = [](const std::vector<std::string>& tolerate,
                            const std::vector<std::string>& fail_on) -> std::string {
    try {
      Criteria criteria;
      read_severities(tolerate, fail_on, criteria);
    } catch (const CannotProceed& error) {
      return error.what();
    }
    return "";
  };
  EXPECT_EQ(complaint({"XID, nvlink_down;hang"}, {"Warning"}), "");
  EXPECT_THAT(complaint({"wrong-data"}, {}), ::testing::HasSubstr("cannot be tolerated"));
  EXPECT_THAT(complaint({"nvlink-dwon"}, {}), ::testing::HasSubstr("did you mean 'nvlink-down'"));
  EXPECT_THAT(complaint({"xid"}, {"xid"}), ::testing::HasSubstr("both"));
  EXPECT_THAT(complaint({}, {""}), ::testing::HasSubstr("needs a fault's code"));
}

// One host for each list of link counts.
std::vector<std::string> link_findings(const char* pci_device, const std::vector<std::vector<int>>& counts) {
  std::vector<HostFacts> hosts;
  for (const auto& links : counts) {
    HostFacts& host = hosts.emplace_back(
        HostFacts{.name = "n" + std::to_string(hosts.size() + 1), .inventory = {.driver_version = "580"}});
    auto& gpus = host.inventory.devices;
    for (const int count : links)
      gpus.push_back({.id = static_cast<int>(gpus.size()),
                      .model = pci_device,
                      .pci_device_id = pci_device,
                      .active_nvlinks = count});
  }
  std::vector<std::string> found;
  for (const auto& finding : checks::check_hosts(hosts).findings)
    found.push_back(std::string(name_of(finding.severity)) + " " + finding.devices.at(0));
  return found;
}

TEST(HostChecks, LinksAreHeldToTheModelAndToThePeers) {
  const char* h100 = "2330";
  const char* unknown = "ffff";
  EXPECT_THAT(link_findings(h100, {{18, 18}}), IsEmpty());
  EXPECT_THAT(link_findings(h100, {{17, 17}}), ElementsAre("error n1=0", "error n1=1"));
  EXPECT_THAT(link_findings(h100, {{0}}), IsEmpty()) << "a virtual machine with one GPU";
  EXPECT_THAT(link_findings(h100, {{0, 0}}), ElementsAre("warning n1=0", "warning n1=1"));
  EXPECT_THAT(link_findings(h100, {std::vector(8, 0)}), ::testing::Each(::testing::StartsWith("error")));
  EXPECT_THAT(link_findings(unknown, {{12, 12}, {12, 11}}), ElementsAre("error n2=1"));
  EXPECT_THAT(link_findings(unknown, {{12, 12, 0}, {12, 12, 0}}), IsEmpty())
      << "the third card has no bridge";
}

}  // namespace
}  // namespace mndiag
