#include "orchestrator/kubernetes/kubectl.hpp"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <system_error>
#include <thread>

#include "orchestrator/system/program_output.hpp"
#include "orchestrator/system/signals.hpp"
#include "results/model/text.hpp"

namespace mndiag::kubernetes {
namespace {

const Json& absent() {
  static const Json null;
  return null;
}

}  // namespace

std::vector<std::string> KubectlCall::command() const {
  std::vector<std::string> words{"kubectl"};
  if (!name_space.empty()) words.push_back("--namespace=" + name_space);
  words.insert(words.end(), arguments.begin(), arguments.end());
  return words;
}

std::string ask_kubectl(const KubectlCall& call) {
  constexpr os::Seconds patience(90);
  os::ProgramOutput said;
  try {
    said = os::output_of({call.command()}, call.input, patience, [&] {
      if (os::interruption() != 0 && !call.is_cleanup)
        throw CannotProceed(interruption_by(os::interruption()));
    });
  } catch (const std::system_error& error) {
    throw CannotProceed(Stage::executable, error.what(), "Put kubectl on PATH.");
  }
  if (said.status && said.status->success()) return said.output;
  const std::string ending = said.status ? "it " + said.status->describe()
                                         : fmt::format("no answer within {:.0f} s", patience.count());
  throw CannotProceed(std::vector{kubectl_problem(trim(said.errors).empty() ? ending : said.errors)});
}

Json kubectl_json(KubectlCall call) {
  call.arguments.emplace_back("--output=json");
  for (int tries_left = call.arguments.front() == "get" ? 2 : 0;; --tries_left) {
    try {
      return parse_json(ask_kubectl(call));
    } catch (const MalformedData& error) {
      throw CannotProceed(
          std::vector{kubectl_problem(fmt::format("its answer is not JSON: {}", error.what()))});
    } catch (const CannotProceed& error) {
      if (tries_left == 0 || error.failure().stage != Stage::connection) throw;
    }
    std::this_thread::sleep_for(os::Seconds(1));
  }
}

Problem kubectl_problem(std::string_view complaint) {
  constexpr std::size_t max_length = 600;
  auto lines = words(complaint, "\r\n");
  // Its library logs each retry before the error itself.
  std::erase_if(
      lines, [](std::string_view line) { return line.starts_with("Warning: ") || contains(line, ".go:"); });
  const std::string_view cause = lines.empty() ? complaint : lines.front();
  std::string message = "kubectl failed: " + printable(cause.substr(0, max_length));
  static const RE2 own_pod(R"((?:[Pp]ods? )?"?mndiag-[0-9a-f]{8}-\d+"?)");
  RE2::GlobalReplace(&message, own_pod, "the agent's pod");
  const auto says = [text = lower_case(cause)](std::initializer_list<const char*> phrases) {
    return std::ranges::any_of(phrases, [&](const char* phrase) { return contains(text, phrase); });
  };
  if (says({"exceeded quota", "failed quota"}))
    return {Stage::reservation, "", message, "Raise the namespace's quota, or test fewer nodes at a time."};
  if (says({"podsecurity", "admission"}))
    return {Stage::authorization, "", message,
            "Change --pod-template, or use a namespace whose policy admits the pod."};
  if (says({"forbidden", "unauthorized", "must be logged in", "provide credentials"}))
    return {Stage::authorization, "", message, "Grant this account the rights in docs/kubernetes.md."};
  if (says({"is invalid", "(badrequest)", "(invalid)", "namespaces \"", "selector", "unable to parse"}))
    return {Stage::usage, "", message, "Check --namespace, --node-selector and --pod-template."};
  return {Stage::connection, "", message, "Check that 'kubectl get nodes' works on the head, and run again."};
}

const Json& member_at(const Json& object, std::string_view pointer) {
  const Json::json_pointer path{std::string(pointer)};
  return object.contains(path) ? object.at(path) : absent();
}

std::string text_at(const Json& object, std::string_view pointer) {
  const Json& member = member_at(object, pointer);
  return member.is_string() ? printable(member.get_ref<const std::string&>()) : "";
}

const Json& condition_of(const Json& object, std::string_view type) {
  for (const Json& condition : member_at(object, "/status/conditions")) {
    if (text_at(condition, "/type") == type) return condition;
  }
  return absent();
}

}  // namespace mndiag::kubernetes
