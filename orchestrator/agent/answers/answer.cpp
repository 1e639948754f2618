#include "orchestrator/agent/answers/answer.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <iostream>
#include <map>

#include "orchestrator/system/channel.hpp"
#include "orchestrator/transport/protocol.hpp"

namespace mndiag::agent {

#define MNDIAG_ENTRY(name) std::string name##_answer(std::string_view question);
#include "answer.entries"
#undef MNDIAG_ENTRY

int run_answer(const std::string& topic) {
  const std::map<std::string, std::string (*)(std::string_view)> answerers{
#define MNDIAG_ENTRY(name) {#name, name##_answer},
#include "answer.entries"
#undef MNDIAG_ENTRY
  };
  transport::message::Reply reply;
  try {
    std::string question;
    std::getline(std::cin, question);
    if (!answerers.contains(topic)) throw std::runtime_error("this mndiag does not know the question");
    reply.answer = answerers.at(topic)(question);
  } catch (const std::exception& error) {
    reply.error = error.what();
  }
  std::string line = transport::encode_from_agent(reply);
  if (line.size() + 100 > os::Channel::max_line_bytes)
    line = transport::encode_from_agent(
        transport::message::Reply{.error = "the answer is past the limit of 4 MiB"});
  fmt::print("{}\n", line);
  std::fflush(stdout);  // A thread that is stuck in the driver may hold up the exit.
  return 0;
}

}  // namespace mndiag::agent
