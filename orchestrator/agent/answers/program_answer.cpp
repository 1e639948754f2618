#include <filesystem>

#include "orchestrator/system/subprocess.hpp"
#include "orchestrator/transport/host_setup.hpp"
#include "results/model/json.hpp"

namespace mndiag::agent {

std::string program_answer(std::string_view question) {
  const std::string path = decode<transport::ProgramQuestion>(question).path;
  transport::ProgramQuestion::Answer answer;
  if (std::error_code unreadable; os::find_program(path).empty())
    answer.error = std::filesystem::exists(path, unreadable) ? "is not an executable file" : "is missing";
  return encode(answer);
}

}  // namespace mndiag::agent
