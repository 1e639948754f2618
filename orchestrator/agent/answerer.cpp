#include "orchestrator/agent/answerer.hpp"

#include "orchestrator/system/machine.hpp"

namespace mndiag::agent {

Answerer::Answerer(os::EventLoop& loop, const transport::message::Query& query,
                   const std::function<void(const transport::FromAgent&)>& send) {
  auto [ours, theirs] = os::socket_pair();
  process_.emplace(os::Command{
      .arguments = {os::own_program(), "agent", query.topic}, .input = theirs.get(), .output = theirs.get()});
  const auto on_line = [this, send, id = query.id](std::string_view line) {
    if (!line.starts_with('{')) return;  // A library may print.
    auto reply = std::get<transport::message::Reply>(transport::decode_from_agent(line));
    reply.id = id;
    channel_->close();
    send(reply);
  };
  channel_.emplace(loop, std::move(ours), on_line, [send, id = query.id](const std::string&) {
    send(transport::message::Reply{.id = id, .error = "the process that was to answer ended"});
  });
  channel_->send(query.question);
}

}  // namespace mndiag::agent
