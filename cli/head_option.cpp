#include "cli/head_option.hpp"

namespace mndiag::cli {

serve::HeadAddress HeadOption::address(const HostOptions& reach) const {
  serve::HeadAddress head = serve::parse_head_address(address_);
  const transport::Access to_hosts = reach.access();
  head.access.ssh_command = to_hosts.ssh_command;
  head.access.remote_prefix = to_hosts.remote_prefix;
  head.stall = os::Seconds(reach.stall_timeout);
  return head;
}

}  // namespace mndiag::cli
