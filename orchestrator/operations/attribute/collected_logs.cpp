#include "orchestrator/operations/attribute/collected_logs.hpp"

#include <fmt/format.h>

#include "results/model/failure.hpp"
#include "results/model/text.hpp"
#include "results/storage/files.hpp"

namespace mndiag::attribution {
namespace {

[[noreturn]] void throw_unsaved(const std::system_error& error) {
  throw CannotProceed(Stage::rendering, "the evidence could not be saved: " + printable(error.what()),
                      "Give --save a folder that you can write to.");
}

}  // namespace

CollectedLogs::CollectedLogs(Analysis& analysis, std::filesystem::path folder) try
    : analysis_(analysis), folder_(std::move(folder)) {
  if (folder_.empty() || create_directories(folder_) || is_empty(folder_)) return;
  throw_usage(fmt::format("--save: {} is not empty", quote(folder_.string())),
              "Name a new folder, so that two jobs' evidence is not mixed.");
} catch (const std::system_error& error) {
  throw_unsaved(error);
}

void CollectedLogs::add(const std::string& host, const std::string& name, std::string_view text) {
  if (!text.empty()) analysis_.add_text(keep(host, name, text), text, host);
}

void CollectedLogs::add(const std::string& host, const std::string& name, const std::vector<Fact>& facts) {
  for (const auto& fact : facts) analysis_.add_fact(keep(host, name, fact.text + "\n"), fact, host);
}

void CollectedLogs::add(const HangEvidence& evidence) {
  for (const auto& [host, facts] : evidence.ranks) add(host, "processes", facts);
  for (const auto& file : evidence.files) {
    file.error.empty() ? add(file.host, file.name, file.text)
                       : analysis_.add_unreadable_dump(file.name, file.error);
  }
}

std::string CollectedLogs::keep(const std::string& host, const std::string& name, std::string_view text) try {
  if (folder_.empty()) return host.empty() ? name : host + ":" + name;
  create_directories(folder_ / host);
  const auto file = folder_ / host / (name + ".log");
  storage::append_to_file(file, text);
  return file;
} catch (const std::system_error& error) {
  throw_unsaved(error);
}

}  // namespace mndiag::attribution
