// fill_man_page SOURCE OUTPUT: copies a man page, and replaces each line
//
//   .\" parameters GROUP
//
// with that group's parameters from the catalogue, and the lines `.\" faults` and `.\" xids` with those
// tables.
#include <fmt/format.h>

#include <fstream>

#include "results/model/text.hpp"
#include "results/model/xid.hpp"
#include "workloads/catalogue/catalogue.hpp"

namespace {

using namespace mndiag;

std::string parameters_roff(const catalogue::ParameterGroup& group) {
  std::string roff;
  for (const auto& spec : group.parameters) {
    const bool is_flag = spec.type == catalogue::ParameterType::flag && !spec.is_switch();
    roff += fmt::format(".TP\n\\fB{}.{}\\fR{}\n{}\n", group.name, spec.name, is_flag ? "" : "=\\fIvalue\\fR",
                        spec.help);
    const std::string allowed = catalogue::allowed_values(spec);
    if (!allowed.empty()) roff += fmt::format("Values: {}.\n", allowed);
    if (!is_flag && !spec.default_value.empty()) roff += fmt::format("Default: {}.\n", spec.default_value);
  }
  if (!group.ignored.empty()) {
    roff += fmt::format(".PP\nThese names of DCGM's are accepted with a notice, and have no effect: {}.\n",
                        join(group.ignored, ", "));
  }
  return roff;
}

std::string faults_roff() {
  std::string roff;
  for (const auto& row : fault_table()) {
    roff += fmt::format(".TP\n\\fB{}\\fR ({}, {}, {})\n{}.\n{}{}", name_of(row.code), name_of(row.part),
                        name_of(row.severity), remedy_text(row), row.meaning, row.next_step,
                        row.next_step.empty() ? "" : "\n");
  }
  return roff;
}

std::string xids_roff() {
  std::string roff = ".PD 0\n";
  for (const auto& row : xid_table())
    roff += fmt::format(".TP\n.B {}\n{}, {}: {}.\n", row.xid, name_of(row.severity()), name_of(row.remedy),
                        row.meaning);
  return roff + ".PD\n";
}

std::string filled(const std::string& line) {
  constexpr std::string_view marker = ".\\\" parameters ";
  if (line == ".\\\" faults") return faults_roff();
  if (line == ".\\\" xids") return xids_roff();
  if (!line.starts_with(marker)) return line + "\n";
  const std::string group = line.substr(marker.size());
  return parameters_roff(group == "openmpi" ? catalogue::open_mpi_parameters()
                                            : catalogue::find_workload(group));
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) throw std::runtime_error("usage: fill_man_page SOURCE OUTPUT");
  std::ifstream source(argv[1]);
  std::ofstream output(argv[2]);
  for (std::string line; std::getline(source, line);) output << filled(line);
  return source.eof() && output.flush() ? 0 : 1;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}
