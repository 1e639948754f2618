// HTTP for the REST service, by libmicrohttpd: one request for each connection, bounded in size and time.
#pragma once

#include <memory>

#include "orchestrator/operations/attribute/rest_api.hpp"

namespace mndiag::attribution {

class HttpServer {
 public:
  // Answers on threads of its own for as long as it exists. Throws CannotProceed.
  HttpServer(const os::Descriptor& listener, const RestApi& api, const RestLimits& limits);
  HttpServer(const HttpServer&) = delete;
  HttpServer& operator=(const HttpServer&) = delete;
  ~HttpServer();

  // Call it several times a second. The library's own timeout starts anew with each byte that a client sends.
  void drop_late_clients();

 private:
  class Clients;
  std::unique_ptr<Clients> clients_;
};

}  // namespace mndiag::attribution
