#include "orchestrator/transport/kubectl_command.hpp"

#include "orchestrator/kubernetes/agent_pods.hpp"
#include "orchestrator/kubernetes/pod_manifest.hpp"
#include "orchestrator/transport/child_command.hpp"
#include "results/model/text.hpp"

namespace mndiag::transport {
namespace {

class CommandInPod final : public RemoteCommand {
 public:
  CommandInPod(const std::string& node, const std::vector<std::string>& command,
               const kubernetes::PodSettings& pods)
      : pod_(kubernetes::use_pod(node)),
        kubectl_(start_child(kubernetes::exec_command(pods, *pod_, command), ChildKind::kubectl)) {
    socket_ = kubectl_->take_socket();
  }
  Problem why_ended() override { return kubectl_->why_ended(); }
  std::optional<Problem> own_failure() override { return kubectl_->own_failure(); }

 private:
  std::shared_ptr<const std::string> pod_;
  std::unique_ptr<RemoteCommand> kubectl_;
};

}  // namespace

std::unique_ptr<RemoteCommand> start_through_kubectl(const std::string& node,
                                                     const std::vector<std::string>& command,
                                                     const kubernetes::PodSettings& pods) try {
  return std::make_unique<CommandInPod>(node, command, pods);
} catch (const CannotProceed& error) {
  return never_started(error.failure().problems.at(0));
}

bool has_command_ended(std::string_view errors) {
  return contains(errors, "command terminated with exit code");
}

Problem exec_problem(std::string_view errors) {
  if (!has_command_ended(errors)) return kubernetes::kubectl_problem(errors);
  Problem problem = not_started(last_words_of(errors));
  problem.next_step =
      "Run the head in a pod of the same image, or say where the image has mndiag with --remote-prefix.";
  return problem;
}

}  // namespace mndiag::transport
