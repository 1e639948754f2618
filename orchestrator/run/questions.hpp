// Typed questions to the agents; see orchestrator/agent/answers/answer.hpp.
#pragma once

#include "orchestrator/run/fleet.hpp"
#include "results/model/json.hpp"
#include "results/model/text.hpp"

namespace mndiag::run {

template <class Answer>
struct HostAnswer {
  std::optional<Answer> value;
  std::string error;  // Why there is no value. Empty if the host was not asked.
};

// Asks each host its own question, all at once. The answers are in the fleet's order.
template <class Question>
auto ask_hosts(Fleet& fleet, const std::vector<std::optional<Question>>& questions, os::Seconds patience) {
  std::vector<std::optional<std::string>> texts;
  for (const auto& question : questions)
    texts.push_back(question ? std::optional(encode(*question)) : std::nullopt);
  std::vector<HostAnswer<typename Question::Answer>> answers;
  for (const auto& reply : fleet.query(Question::tag, texts, patience)) {
    auto& answer = answers.emplace_back();
    answer.error = printable(reply.error);
    try {
      if (!reply.answer.empty()) answer.value = decode<typename Question::Answer>(reply.answer);
    } catch (const MalformedData& error) {
      answer.error = "its answer is unintelligible: " + printable(error.what());
    }
  }
  return answers;
}

template <class Question>
auto ask_every_host(Fleet& fleet, const Question& question, os::Seconds patience) {
  return ask_hosts(fleet, std::vector<std::optional<Question>>(fleet.size(), question), patience);
}

}  // namespace mndiag::run
