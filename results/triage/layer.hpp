// The layers of a triage, and how what was seen in one becomes its verdict.
#pragma once

#include <map>

#include "results/model/criteria.hpp"
#include "results/model/report.hpp"

namespace mndiag::triage {

// From the bottom up: a fault in one explains those above it.
MNDIAG_ENUM(Layer, scope, physical, transport, gpu_nic, nccl_selection, collectives)

// As users write it: gpu-nic.
std::string layer_name(Layer layer);
std::vector<std::string> layer_names();

struct LayerResult {
  std::string name;
  Status status = Status::Skip;
  std::string reason;
  bool applies = true;  // False if the hosts have no such layer.
  std::vector<std::string> checked;
  std::vector<std::string> not_checked;
  std::string owner;
  std::vector<Finding> findings;
  MNDIAG_FIELDS(name, status, reason, applies, checked, not_checked, owner, findings)
};

// Collects what is learnt about one layer. What is said of several hosts in the same words is folded.
class Examination {
 public:
  explicit Examination(Layer layer, Criteria criteria = {}, Backend backend = Backend::cuda)
      : layer_(layer), criteria_(std::move(criteria)), backend_(backend) {}

  // These two locate and weigh the finding.
  void found_on(const std::string& host, Finding finding);
  void found(const std::vector<std::string>& hosts, Finding finding);
  // One that is located and weighed already. What a run and a reading both saw counts once.
  void adopt(Finding finding);
  [[nodiscard]] const Criteria& criteria() const { return criteria_; }
  void checked(const std::string& what);
  // Something that should have been checked, and was not. It rules out a Pass.
  void missed(const std::string& why, const std::string& host = "");
  // The reason for a Skip, unless something is checked after all.
  void does_not_apply(std::string why) { inapplicable_ = std::move(why); }

  // Fail with an error; otherwise Skip if anything was missed or nothing checked; otherwise Pass.
  [[nodiscard]] LayerResult conclude() const;

 private:
  [[nodiscard]] std::vector<Finding> all_findings() const;

  Layer layer_;
  Criteria criteria_;
  Backend backend_;
  std::map<std::string, Finding> by_message_;
  std::vector<Finding> findings_;
  std::vector<std::string> checked_;
  std::map<std::string, std::vector<std::string>> missed_;
  std::string inapplicable_;
};

// Something on one host, with advice that names the part.
Finding on_a_host(FaultCode code, std::string message, std::string next_step = "");
// Makes it an error or a warning, whatever the table says.
Finding error_if(bool condition, Finding finding);

}  // namespace mndiag::triage
