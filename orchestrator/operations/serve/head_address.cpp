#include "orchestrator/operations/serve/head_address.hpp"

#include <fmt/format.h>

#include "results/model/host_list.hpp"
#include "results/model/text.hpp"

namespace mndiag::serve {

HeadAddress parse_head_address(const std::string& text) {
  constexpr std::string_view scheme = "unix://";
  if (lower_case(text).starts_with(scheme)) {
    const std::string path = text.substr(scheme.size());
    return {HeadAddress::Kind::service, path.empty() ? std::string(default_service_socket) : path};
  }
  const std::string forms = "Give localhost, another host's name, or unix:///PATH.";
  HostList list;
  try {
    list = parse_host_list(text);
  } catch (const CannotProceed& error) {
    throw_usage(fmt::format("--hostEngineAddress: {}", error.what()), forms);
  }
  if (list.hosts.size() != 1 || contains(text, "="))
    throw_usage(fmt::format("--hostEngineAddress takes one head, not {}", quote(text)), forms);
  const std::string& host = list.hosts.front().name;
  return {.kind = transport::is_local_host(host) ? HeadAddress::Kind::here : HeadAddress::Kind::ssh,
          .place = host,
          .notices = std::move(list.notices)};
}

}  // namespace mndiag::serve
