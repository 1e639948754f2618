#include "results/storage/run_folder.hpp"

#include <fmt/chrono.h>

#include <algorithm>
#include <fstream>
#include <random>
#include <utility>

#include "results/model/text.hpp"
#include "results/rendering/document.hpp"
#include "results/storage/baseline_store.hpp"
#include "results/storage/files.hpp"
#include "results/storage/stored_runs.hpp"

namespace mndiag::storage {
namespace {

void write_or_fail(const std::filesystem::path& path, const auto& contents) {
  try {
    write_atomically(path, contents);
  } catch (const std::system_error& error) {
    throw CannotProceed(Stage::rendering, error.what(),
                        "Free some space there, or choose another place with --state-dir.");
  }
}

// Lists go element by element: as one Json, the plan of thousands of hosts takes hundreds of MiB.
template <class T>
void write_versioned(const std::filesystem::path& path, const T& value) {
  write_or_fail(path, [&](const TextSink& sink) {
    std::string text = fmt::format(R"({{"format_version":{})", RunFolder::format_version);
    const std::vector<std::string_view> names = split_names(T::field_names);
    auto name = names.begin();
    const auto write_member = [&]<class Field>(const Field& field) {
      text += fmt::format(R"(,"{}":)", *name++);
      if constexpr (detail::is_instance<Field, std::vector>) {
        text += '[';
        for (const char* separator = ""; const auto& element : field) {
          text.append(std::exchange(separator, ",")).append(encode(element));
          if (text.size() > text_piece_bytes) sink(std::exchange(text, ""));
        }
        text += ']';
      } else {
        text += encode(field);
      }
    };
    std::apply([&](const auto&... field) { (write_member(field), ...); }, value.fields());
    sink(text + "}\n");
  });
}

template <class T>
T read_versioned(const std::filesystem::path& file, std::string_view what) {
  T value;
  read_stored_file(file, what, RunFolder::format_version,
                   [&](const Json& json) { read_json_value(json, value); });
  return value;
}

}  // namespace

std::string new_run_id() {
  return fmt::format("{:%Y%m%d-%H%M%S}-{:06x}", fmt::gmtime(std::time(nullptr)),
                     std::random_device()() & 0xffffffU);
}

bool is_run_id(std::string_view text) {
  return std::ranges::equal(text, std::string_view("00000000-000000-000000"), [](unsigned char c, char form) {
    return form == '-' ? c == '-' : std::isxdigit(c) != 0;
  });
}

RunFolder::RunFolder(const std::filesystem::path& state_dir, const std::string& id)
    : path_(state_dir / "runs" / id),
      pending_records_(json_text({{"format_version", format_version}}) + "\n") {
  std::error_code error;
  std::filesystem::create_directories(path_ / "logs", error);
  if (error) {
    throw CannotProceed(Stage::rendering,
                        fmt::format("cannot create {}: {}", path_.string(), error.message()),
                        "Choose a place that you can write to with --state-dir.");
  }
}

std::filesystem::path RunFolder::write(const std::string& name, std::string_view contents) {
  write_or_fail(path_ / name, contents);
  return path_ / name;
}

void RunFolder::save_plan(const Plan& plan) { write_versioned(path_ / "plan.json", plan); }

void RunFolder::append_record(const Record& record) {
  pending_records_ += encode(record) + "\n";
  if (pending_records_.size() > std::size_t{64} << 10U) flush();
}

void RunFolder::flush() {
  if (!pending_records_.empty()) append(path_ / "records.jsonl", std::exchange(pending_records_, ""));
}

void RunFolder::append_log(const std::string& name, std::string_view text) {
  std::size_t& size = log_sizes_[name];
  if (size > max_log_bytes) return;
  size += text.size();
  append(path_ / "logs" / (name + ".log"),
         size > max_log_bytes ? "\n[The rest is past the limit of 16 MiB.]\n" : text);
}

void RunFolder::append(const std::filesystem::path& file, std::string_view text) {
  try {
    append_to_file(file, text);
  } catch (const std::system_error& error) {
    if (first_error_.empty()) first_error_ = error.what();
  }
}

void RunFolder::finish(const Plan& plan, const verdicts::RunFacts& facts, Report& report) {
  flush();
  if (!first_error_.empty())
    report.notices.push_back(fmt::format("The run folder is incomplete: {}.", first_error_));
  write_or_fail(path_ / "result.json", [&](const TextSink& sink) { rendering::write_result(report, sink); });
  save_plan(plan);
  write_versioned(path_ / "facts.json", facts);
  if (facts.baseline) keep_baseline_with_run(path_, *facts.baseline);
}

Plan read_plan(const std::filesystem::path& folder) {
  Plan plan;
  read_stored_file(folder / "plan.json", "plan", RunFolder::format_version, [&](const Json& json) {
    read_json_value(json, plan);
    plan.topology.require_whole();
  });
  return plan;
}

Report replay_run(const std::filesystem::path& folder) {
  if (std::error_code unreadable; !exists(folder / "facts.json", unreadable)) {
    throw_usage(fmt::format("{} cannot be replayed, as it has no facts.json", quote(folder.string())),
                "Name the folder or the id of a single run. Runs of release 0.1.0 did not keep that file.");
  }
  std::vector<Record> records;
  std::ifstream file(folder / "records.jsonl");
  std::string line;
  std::getline(file, line);  // The format's version.
  try {
    while (std::getline(file, line)) records.push_back(decode<Record>(line));
  } catch (const MalformedData& error) {
    throw_usage(fmt::format("line {} of {} cannot be read: {}", records.size() + 2,
                            quote((folder / "records.jsonl").string()), printable(error.what())),
                "Without --replay, the stored result is shown.");
  }
  return verdicts::judge(read_plan(folder), records,
                         read_versioned<verdicts::RunFacts>(folder / "facts.json", "run's facts"));
}

}  // namespace mndiag::storage
