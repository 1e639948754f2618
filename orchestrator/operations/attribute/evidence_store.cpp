#include "orchestrator/operations/attribute/evidence_store.hpp"

#include <fmt/format.h>

#include "results/model/failure.hpp"
#include "results/model/text.hpp"
#include "results/storage/files.hpp"

namespace mndiag {
namespace {

[[noreturn]] void throw_unsaved(const std::system_error& error) {
  throw CannotProceed(Stage::rendering, "the evidence could not be saved: " + printable(error.what()),
                      "Give --save a folder that you can write to.");
}

}  // namespace

EvidenceStore::EvidenceStore(Analysis& analysis, std::filesystem::path folder) try
    : analysis_(analysis), folder_(std::move(folder)) {
  if (folder_.empty() || create_directories(folder_) || is_empty(folder_)) return;
  throw_usage(fmt::format("--save: {} is not empty", quote(folder_.string())),
              "Name a new folder, so that two jobs' evidence is not mixed.");
} catch (const std::system_error& error) {
  throw_unsaved(error);
}

void EvidenceStore::add(const std::string& host, const std::string& name, std::string_view text) try {
  if (text.empty()) return;
  std::string source = host.empty() ? name : host + ":" + name;
  if (!folder_.empty()) {
    create_directories(folder_ / host);
    source = folder_ / host / (name + ".log");
    append_to_file(source, text);
  }
  analysis_.add_text(source, text, host);
} catch (const std::system_error& error) {
  throw_unsaved(error);
}

}  // namespace mndiag
