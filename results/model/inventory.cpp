#include "results/model/inventory.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "results/model/text.hpp"

namespace mndiag {
namespace {

std::string_view program_name(const GpuProcess& process) {
  return std::string_view(process.name).substr(process.name.rfind('/') + 1);
}

}  // namespace

bool is_ignored(const GpuProcess& process, const std::vector<std::string>& names) {
  constexpr std::array daemons{"nv-hostengine", "dcgm-exporter",       "nv-fabricmanager", "nvidia-imex",
                               "nvidia-smi",    "nvidia-persistenced", "nvidia-powerd",    "nvsm"};
  const auto matches = [&](std::string_view name) {
    return name == program_name(process) || name == process.name;
  };
  return std::ranges::any_of(daemons, matches) || std::ranges::any_of(names, matches);
}

std::string describe(const GpuProcess& process) {
  return fmt::format("{} (pid {}{}{})", process.name.empty() ? "a process" : printable(program_name(process)),
                     process.pid, process.user.empty() ? "" : ", user ", printable(process.user));
}

}  // namespace mndiag
