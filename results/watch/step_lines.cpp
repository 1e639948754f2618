#include "results/watch/step_lines.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "results/logs/line_prefix.hpp"
#include "results/model/failure.hpp"
#include "results/model/regex.hpp"
#include "results/model/text.hpp"

namespace mndiag::watch {
namespace {

struct StepForm {
  const char* name;
  RE2 pattern;  // Its groups are the number and the total.
  bool ends_the_job = false;
};

// Not "per step 3", "ms/batch 12" or "max_step 9"; nor a decimal or a quantity, as in "STEP 12.0".
std::string counted(std::string_view noun) {
  return fmt::format(R"((?:^|[^\w/. ]|(?:^|[^r]|[^e]r|[^p]er|\wper) ){}["']? *[:=#]? *\[? *)"
                     R"((\d{{1,3}}(?:,\d{{3}})+|\d+)(?: *(?:/|of) *(\d[\d,]*))?(?:$|[^\w.%]|\.$|\.\D))",
                     noun);
}

// The first that fits a line in lower case holds.
const auto& step_forms() {
  static const std::array<StepForm, 9> forms{{
      {"bar", R"((\d+)/(\d+) +(?:\[\d+:\d\d|\d+:\d\d:\d\d|\[[=>.]|━+ \d+[s:]))"},
      {"bar", R"((\d+)(?:it|/\?) \[\d+:\d\d())"},
      {"step",
       counted(
           R"((?:\w+/)?(?:(?:train|training|current|cur|optimizer)_)?(?:step|iteration|iter)(?:_num(?:ber)?|_idx)?)"),
       true},
      {"global step", R"((?:global_steps?|num_updates)["']? *[:=]? *(\d+)())"},
      {"batch", counted("(?:batch|batch_idx|update)")},
      {"batch", R"(epoch.{1,24}\[ *(\d+)/ *(\d+))"},
      {"samples", R"re(:::mllog .*"(?:samples_count|first_epoch_num|epoch_num)": (\d+)())re"},
      {"loss", R"(\{["']loss["']: ()())"},
      {"epoch", R"(\bepoch[ :=\[]+(\d+)(?:$|[^\d.])())"},
  }};
  return forms;
}

std::optional<std::int64_t> whole_number(std::string digits) {
  std::erase(digits, ',');
  const auto number = parse_integer(digits);
  return number && *number >= 0 ? number : std::nullopt;
}

// A rank's own work comes first, because in lockstep every rank's whole step takes as long.
std::optional<double> reported_seconds(const std::string& line) {
  const auto after = [](std::string_view label) {
    return fmt::format(R"({}(?: in s| ?\(m?s\)|_m?s)?["']? *[:= ] *(\d+(?:\.\d+)?) ?(ms)?(?:$|[^\d:.-]))",
                       label);
  };
  static const std::array<RE2, 3> patterns{
      after(R"(\b(?:compute|forward|fwd|forward-backward)(?:[_ -]time)?)"),
      after(R"((?:(?:step|iter|iteration|batch)[_ -]?(?:time|timing|duration)|time per (?:iteration|step)))"),
      after(R"((?:^|[|,;:\d] *|[\d ]m?s )(?:time|dt|took|duration))")};
  double value = 0;
  std::string unit;
  for (const auto& pattern : patterns) {
    if (RE2::PartialMatch(line, pattern, &value, &unit)) return unit.empty() ? value : value / 1000;
  }
  return std::nullopt;
}

// Returns the step, and where in the line it stands.
std::pair<ProgressLine, std::size_t> usual_step(const std::string& line) {
  std::array<re2::StringPiece, 3> groups;
  for (const auto& form : step_forms()) {
    if (!form.pattern.Match(line, 0, line.size(), RE2::UNANCHORED, groups.data(), groups.size())) continue;
    const auto text = [&](std::size_t group) { return std::string(groups.at(group)); };
    return {{.kind = LineKind::step,
             .counter = form.name + text(2),
             .number = whole_number(text(1)),
             .total = whole_number(text(2)),
             .ends_the_job = form.ends_the_job && !contains(line, "epoch")},
            static_cast<std::size_t>(groups[0].data() - line.data())};
  }
  return {{}, line.size()};
}

ProgressLine users_step(std::string_view line, const RE2& pattern) {
  std::array<re2::StringPiece, 2> groups;
  const int wanted = std::min(2, 1 + pattern.NumberOfCapturingGroups());
  if (!pattern.Match(for_re2(line), 0, line.size(), RE2::UNANCHORED, groups.data(), wanted)) return {};
  return {.kind = LineKind::step, .counter = "pattern", .number = whole_number(std::string(groups[1]))};
}

LineKind pause_named_in(const std::string& text) {
  static const RE2 checkpoint(R"(\b(?:checkpoint(?:s|ing)?|ckpt|snapshot)(?:$|[^\w/=-])|\bsaving\b)");
  static const RE2 evaluation(
      R"(\b(?:evaluat|validati|validate|predicting)|\b(?:eval|val|testing)(?:$|[^\w/=-]))");
  static const RE2 preparation(
      R"(\b(?:(?:down)?loading|fetching|tokeniz|compiling|sanity check|warm-?up (?:step|iter)|(?:map|filter)(?::| \()))");
  if (RE2::PartialMatch(text, checkpoint)) return LineKind::checkpoint;
  if (RE2::PartialMatch(text, evaluation)) return LineKind::evaluation;
  return RE2::PartialMatch(text, preparation) ? LineKind::preparation : LineKind::other;
}

// Its key says what it is. Its other words are those of settings and source files.
std::optional<LineKind> kind_of_mlperf_record(const std::string& line) {
  static const RE2 record(R"re(:::mllog .*"key": "(\w+)")re");
  static const RE2 of_training("tracked_stats|train_loss|(?:block|epoch)_(?:start|stop)");
  std::string key;
  if (!RE2::PartialMatch(line, record, &key)) return std::nullopt;
  if (key == "run_stop") return LineKind::finish;
  if (key.starts_with("eval_") || contains(line, "\"validation_")) return LineKind::evaluation;
  return RE2::FullMatch(key, of_training) ? LineKind::step : LineKind::other;
}

std::optional<ProgressLine> finish_named_in(const std::string& line) {
  static const RE2 of_training(
      R"((?:training|(?:^|[:\]] )(?:job|run)) (?:is |has )?(?:completed?|finished|done)(?:$|[^ a-z]| in | after | at | succ)|)"
      R"((?:finished|done) training|train_runtime|max_(?:steps|epochs)=\d+. reached)");
  static const RE2 bare(R"((?:\d+: |\[[^\]]*\]:? )*(?:all )?(?:done|finished)[.!]?)");
  static const RE2 of_an_epoch(R"(\bepoch:? \d)");
  const bool is_explicit = RE2::PartialMatch(line, of_training) && !RE2::PartialMatch(line, of_an_epoch);
  if (!is_explicit && !RE2::FullMatch(line, bare)) return std::nullopt;
  return ProgressLine{.kind = LineKind::finish, .ends_the_job = is_explicit};
}

}  // namespace

std::string plain_line(std::string_view line) {
  constexpr std::size_t longest = 2048;
  std::string text(line.substr(0, longest));
  strip_escapes(text, 0, text.size());
  return text;
}

StepReader::StepReader(const std::string& pattern) {
  if (pattern.empty()) return;
  pattern_ = std::make_shared<RE2>(pattern, RE2::Quiet);
  if (!pattern_->ok()) {
    throw_usage(fmt::format("--progress: {} is not a regular expression: {}", quote(pattern),
                            printable(pattern_->error())),
                "Use RE2's syntax, with a group around the step's number, as in 'tick (\\d+)'.");
  }
}

ProgressLine StepReader::read(std::string_view line) const {
  const std::string lower = lower_case(line);
  auto [result, position] = usual_step(lower);
  if (pattern_) {
    if (ProgressLine own = users_step(line, *pattern_); own.kind == LineKind::step) {
      own.seconds = reported_seconds(lower);
      return own;
    }
    result.kind = LineKind::other;
  }
  if (const auto kind = kind_of_mlperf_record(lower))
    return *kind == LineKind::step ? result : ProgressLine{.kind = *kind, .ends_the_job = true};
  if (auto finish = finish_named_in(lower)) return *finish;
  // Among a step's metrics, "val" or "checkpoint" is only the name of one.
  const bool has_metrics = contains(lower, "loss") && !contains(lower, "saving");
  const LineKind pause = pause_named_in(has_metrics ? lower.substr(0, position + 1) : lower);
  if (pause != LineKind::other) result.kind = pause;
  if (result.kind == LineKind::step) result.seconds = reported_seconds(lower);
  return result;
}

}  // namespace mndiag::watch
