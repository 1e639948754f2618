// The parts of a fabric that odd trials pass through, and how well each explains them.
#pragma once

#include "results/localisation/cover.hpp"
#include "results/localisation/fabric_evidence.hpp"

namespace mndiag::localisation {

// Each is a set of cables.
struct FabricSite {
  enum Kind : std::uint8_t {
    cable,
    host,  // The cables of all its adapters.
    whole_switch,
    uplinks,        // Of a switch.
    group_top,      // The switches of one level that join a group, such as the spines of a pod.
    group_uplinks,  // Of those.
  };
  Kind kind = cable;
  int number = 0;  // Of the cable, the node or the group.
  int level = 0;   // Of a group.

  auto operator<=>(const FabricSite&) const = default;
};

// Borrows the paths and the evidence.
class FabricSuspects final : public Lineup {
 public:
  // `charge` is taken from each gain, so that a higher one wants more proof.
  FabricSuspects(const topology::Paths& paths, const FabricEvidence& evidence, double charge);

  [[nodiscard]] std::size_t size() const override { return suspects_.size(); }
  [[nodiscard]] Fit fit(std::size_t suspect, const std::vector<bool>& taken) const override;
  [[nodiscard]] std::vector<std::size_t> on_path_of(std::uint32_t position) const override;

  // From now on a part is weighed only as one that some pairs meet on hidden routes, by the trials that are
  // not `explained`.
  void turn_to_hidden_routes(std::vector<bool> explained) { explained_ = std::move(explained); }

  // A switch's uplinks are erratic if some pairs crawl through them, which are not `explained`, while others
  // pass at full speed. Those with the most that crawl come first.
  [[nodiscard]] std::vector<std::size_t> erratic_uplinks(const std::vector<bool>& explained) const;
  // By trial, whether it passes the suspect.
  [[nodiscard]] std::vector<bool> trials_through(std::size_t suspect) const;

  // If `is_partial`, the fault is in one of its members, and not in them all.
  [[nodiscard]] std::vector<FabricPart> parts_of(std::size_t suspect, bool is_partial) const;
  [[nodiscard]] std::vector<int> cables_of(const FabricPart& part) const;

 private:
  struct Member {
    std::uint32_t position;
    float headroom;  // How much of its capacity the part can lose before this trial must slow down.
    float headroom_by_share;
    bool is_firm = false;  // Those two are the same.
    bool is_hidden = false;
    Ways ways = 0;
  };
  struct Suspect {
    FabricSite site;
    std::vector<Member> members;
    std::size_t choices = 1;  // Among which a hidden route picks.
  };

  const std::vector<FabricSite>& sites_of(int segment) const;
  [[nodiscard]] std::vector<FabricSite> sites_of_cable(int cable) const;
  [[nodiscard]] const std::vector<int>& top_of(const FabricSite& group) const;
  void add_members(std::uint32_t position);
  [[nodiscard]] double relief_in(std::span<const Member> round, double loss) const;
  [[nodiscard]] Fit fit_loss(const Suspect& suspect, double loss, const std::vector<bool>& taken) const;
  [[nodiscard]] Fit fit_steady(const Suspect& suspect, const std::vector<bool>& taken) const;
  [[nodiscard]] std::size_t pairs_spared(const Suspect& cable, const Positions& odd,
                                         std::span<const Member> normal) const;
  [[nodiscard]] Fit fit_partial(const Suspect& suspect, const std::vector<bool>& taken) const;

  const topology::Paths& paths_;
  const topology::Graph& graph_;
  const FabricEvidence& evidence_;
  double charge_;
  std::optional<std::vector<bool>> explained_;
  std::vector<int> host_of_;  // By adapter, the first of its host; -1 if it is the only one.
  std::map<std::pair<int, int>, std::vector<int>> tops_;               // By level and group.
  mutable std::vector<std::optional<std::vector<FabricSite>>> sites_;  // By segment.
  std::vector<std::vector<std::size_t>> on_segment_;
  std::vector<Suspect> suspects_;
};

}  // namespace mndiag::localisation
