// fill_man_page SOURCE OUTPUT: copies a man page, and replaces each line
//
//   .\" parameters GROUP
//
// with that group's parameters from the catalogue.
#include <fmt/format.h>

#include <fstream>

#include "results/model/text.hpp"
#include "workloads/catalogue/catalogue.hpp"

namespace {

using namespace mndiag;

std::string parameters_roff(const ParameterGroup& group) {
  std::string roff;
  for (const auto& spec : group.parameters) {
    const bool is_flag = spec.type == ParameterType::flag && !spec.is_switch();
    roff += fmt::format(".TP\n\\fB{}.{}\\fR{}\n{}\n", group.name, spec.name, is_flag ? "" : "=\\fIvalue\\fR",
                        spec.help);
    const std::string allowed = allowed_values(spec);
    if (!allowed.empty()) roff += fmt::format("Values: {}.\n", allowed);
    if (!is_flag && !spec.default_value.empty()) roff += fmt::format("Default: {}.\n", spec.default_value);
  }
  if (!group.ignored.empty()) {
    roff += fmt::format(".PP\nThese names of DCGM's are accepted with a notice, and have no effect: {}.\n",
                        join(group.ignored, ", "));
  }
  return roff;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) throw std::runtime_error("usage: fill_man_page SOURCE OUTPUT");
  constexpr std::string_view marker = ".\\\" parameters ";
  std::ifstream source(argv[1]);
  std::ofstream output(argv[2]);
  for (std::string line; std::getline(source, line);) {
    const std::string group = line.starts_with(marker) ? line.substr(marker.size()) : "";
    output << (group.empty()
                   ? line + "\n"
                   : parameters_roff(group == "openmpi" ? open_mpi_parameters() : find_workload(group)));
  }
  return source.eof() && output.flush() ? 0 : 1;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}
