// What the command line and a remote head say to each other, one JSON object a line. The head starts with the
// agent's transport::message::Hello. Nothing in it says who the caller is: the head is already running as
// that user.
#pragma once

#include "orchestrator/run/request.hpp"
#include "orchestrator/transport/protocol.hpp"

namespace mndiag::serve {
namespace head_message {

struct Call {
  std::string operation;
  std::string request;       // As JSON.
  double stall_seconds = 0;  // A side that hears nothing for as long gives the other up.
  // From a caller on the head's own machine.
  std::string directory;
  std::string ssh_agent;
  MNDIAG_MESSAGE(call, operation, request, stall_seconds, directory, ssh_agent)
};

struct Cancel {
  int signal = 0;
  MNDIAG_MESSAGE(cancel, signal)
};

// A piece of the result's JSON, which can be longer than a line may be.
struct ResultPart {
  std::string text;
  MNDIAG_MESSAGE(result_part, text)
};

struct Returned {
  std::optional<Failure> failure;  // What the operation threw.
  MNDIAG_MESSAGE(returned, failure)
};

}  // namespace head_message

using ToHead = std::variant<head_message::Call, head_message::Cancel, transport::message::Alive>;
using FromHead = std::variant<transport::message::Hello, transport::message::Alive, run::Progress,
                              head_message::ResultPart, head_message::Returned>;

// Decoding throws MalformedData.
std::string encode_to_head(const ToHead& message);
std::string encode_from_head(const FromHead& message);
ToHead decode_to_head(std::string_view line);
FromHead decode_from_head(std::string_view line);

inline constexpr os::Seconds head_heartbeat(0.2);

}  // namespace mndiag::serve
