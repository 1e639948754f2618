#include "results/repair/repair_record.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "results/model/text.hpp"

namespace mndiag::repair {

std::string repair_id(const HostFault& fault, Remedy remedy) {
  std::string action(name_of(remedy));
  std::ranges::replace(action, '-', '_');  // As in the ids that ledgers already hold.
  // FNV-1a, since std::hash may differ between builds.
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const unsigned char byte : fmt::format("{} {} {}", action, lower_case(fault.host), fault.evidence))
    hash = (hash ^ byte) * 0x100000001b3;
  return fmt::format("{:012x}", (hash ^ (hash << 32U)) >> 16U);
}

}  // namespace mndiag::repair
