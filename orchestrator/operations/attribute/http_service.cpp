#include "orchestrator/operations/attribute/http_service.hpp"

#include <sys/prctl.h>

#include <thread>

#include "orchestrator/operations/attribute/http_server.hpp"
#include "orchestrator/operations/attribute/service_settings.hpp"
#include "orchestrator/system/signals.hpp"

namespace mndiag::attribution {
namespace {

RuleSet rules_from(const std::vector<std::string>& paths) {
  std::vector<RuleFile> files;
  for (const auto& path : paths) files.push_back(read_rule_file(path));
  return RuleSet(files);
}

}  // namespace

struct HttpService::Parts {
  Parts(const HttpServiceOptions& options, const RestLimits& chosen_limits)
      : limits(chosen_limits),
        address(parse_listen_address(options.address)),
        account(service_account(options.user)),
        attempts(rules_from(options.rule_files), limits),
        api(read_token(options.token_file), attempts),
        listener(listen_at(address)) {}

  RestLimits limits;
  ListenAddress address;
  std::optional<ServiceAccount> account;
  Attempts attempts;
  RestApi api;
  os::Descriptor listener;
};

HttpService::HttpService(const HttpServiceOptions& options, const RestLimits& limits)
    : parts_(std::make_unique<Parts>(options, limits)) {}

HttpService::~HttpService() = default;

std::string HttpService::address() const { return parts_->address.text(); }

void HttpService::serve() {
  if (parts_->account) become(*parts_->account);
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  HttpServer server(parts_->listener, parts_->api, parts_->limits);
  while (os::interruption() == 0) {
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    server.drop_late_clients();
    parts_->attempts.remove_expired();
  }
}

}  // namespace mndiag::attribution
