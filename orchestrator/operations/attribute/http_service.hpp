// Attribution over HTTP; see docs/rest.md.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "orchestrator/operations/attribute/attempts.hpp"

namespace mndiag::attribution {

struct HttpServiceOptions {
  std::string address;  // PORT or :PORT for loopback, or HOST:PORT. Port 0 takes any that is free.
  std::string token_file;
  std::string user;  // Whom root becomes; empty for nobody.
  std::vector<std::string> rule_files;
};

class HttpService {
 public:
  // Reads the token and the rules, and binds. It starts no thread, so the caller may fork afterwards.
  // Throws CannotProceed.
  explicit HttpService(const HttpServiceOptions& options, const RestLimits& limits = {});
  HttpService(const HttpService&) = delete;
  HttpService& operator=(const HttpService&) = delete;
  ~HttpService();

  // As HOST:PORT, with the port that was bound.
  [[nodiscard]] std::string address() const;

  // Gives up root for the whole process, and serves until interruption(). Throws CannotProceed.
  void serve();

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace mndiag::attribution
