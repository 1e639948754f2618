// The REST service's routes, apart from any HTTP library. docs/openapi.json describes them.
#pragma once

#include "orchestrator/operations/attribute/attempts.hpp"
#include "results/model/vocabulary.hpp"

namespace mndiag::attribution {

struct RestRequest {
  std::string method;
  std::string path;
  Dictionary query;
  std::string authorization;
  std::string body;
};

struct RestReply {
  int status = 200;
  std::string body;  // JSON, or nothing.
  Dictionary headers;
};

RestReply rest_error(int status, const std::string& message);

class RestApi {
 public:
  RestApi(std::string token, Attempts& attempts) : token_(std::move(token)), attempts_(attempts) {}

  // What can be told without the body, so that none is read for a stranger.
  [[nodiscard]] std::optional<RestReply> refusal(const RestRequest& request) const;
  // Any thread may call it.
  [[nodiscard]] RestReply answer(const RestRequest& request) const;

 private:
  std::string token_;
  Attempts& attempts_;
};

}  // namespace mndiag::attribution
