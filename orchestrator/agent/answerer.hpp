#pragma once

#include "orchestrator/system/channel.hpp"
#include "orchestrator/system/subprocess.hpp"
#include "orchestrator/transport/protocol.hpp"

namespace mndiag::agent {

// The process that answers one query. Destroying this kills it, with whatever it started.
class Answerer {
 public:
  // `send` is called once, and must not destroy this.
  Answerer(os::EventLoop& loop, const transport::message::Query& query,
           const std::function<void(const transport::FromAgent&)>& send);

  [[nodiscard]] bool finished() const { return !channel_->is_open(); }

 private:
  std::optional<os::Subprocess> process_;
  std::optional<os::Channel> channel_;
};

}  // namespace mndiag::agent
