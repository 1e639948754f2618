#pragma once

#include "results/model/plan.hpp"
#include "workloads/catalogue/patterns.hpp"

namespace mndiag::traffic {

// What the devices of a run can do with each other.
class Routing {
 public:
  // There are abilities for each rank.
  Routing(const Plan& plan, std::vector<Abilities> abilities);

  // The best that the two have. Hosts that share an NVLink domain get the fabric whether or not it works, so
  // that a broken IMEX is a finding and never a slower path.
  [[nodiscard]] Route route(const Method& method, catalogue::Flow flow) const;
  // Unknown for messages, whose ends report what carried them.
  [[nodiscard]] Path path(const Method& method, catalogue::Flow flow) const;

  // Empty if it can be done.
  [[nodiscard]] std::string why_impossible(const Method& method, catalogue::Flow flow) const;

  // The largest size, up to `wanted`, at which every device can hold its buffers for each of these rounds.
  [[nodiscard]] std::uint64_t fitting_bytes(const Method& method, const std::vector<catalogue::Round>& rounds,
                                            std::uint64_t wanted) const;
  [[nodiscard]] std::uint64_t largest_useful_bytes() const;

 private:
  struct Spot {
    std::size_t host;
    const DeviceInfo* device;
  };

  [[nodiscard]] bool share_a_domain(int a, int b) const;

  Backend backend_;
  std::vector<Spot> spots_;
  std::vector<Abilities> abilities_;
  std::string why_no_multicast_;
};

}  // namespace mndiag::traffic
