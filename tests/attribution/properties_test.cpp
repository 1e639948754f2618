// Changes that must not change an answer, applied to every labelled case.
#include <fmt/chrono.h>
#include <gmock/gmock.h>

#include <iomanip>
#include <random>
#include <sstream>

#include "results/attribution/rendering.hpp"
#include "results/model/regex.hpp"
#include "results/model/text.hpp"
#include "tests/attribution/cases.hpp"

namespace mndiag {
namespace {

using Random = std::mt19937;
using Change = std::function<void(LabelledCase&, Random&)>;

template <class T>
T one_of(Random& random, std::initializer_list<T> choices) {
  return choices.begin()[random() % choices.size()];
}

std::string replace_each(std::string_view text, const RE2& pattern, const auto& replacement) {
  std::string result;
  std::size_t done = 0;
  for (re2::StringPiece found; pattern.Match(for_re2(text), done, text.size(), RE2::UNANCHORED, &found, 1);) {
    const std::size_t start = found.data() - text.data();
    result += std::string(text.substr(done, start - done)) + replacement(std::string(found));
    done = start + found.size();
  }
  return result + std::string(text.substr(done));
}

void change_lines(LabelledCase& logs, const auto& change) {
  for (auto& [name, text] : logs.files) {
    std::string changed;
    for (const auto line : split(text, '\n')) changed += change(name, std::string(line)) + "\n";
    text = changed;
  }
}

bool is_table(const std::string& name) { return name == "sacct.txt" || name == "accounts.txt"; }

void rename_hosts(LabelledCase& logs, Random& random) {
  static const RE2 host(R"(\b(?:node|tray|train-worker)-?[\d\[])");
  const std::string stem = one_of(random, {"dgx", "hgx-b", "c7-n", "r12u", "nid00", "gpu-p5-"});
  const auto rename = [&](std::string_view text) {
    return replace_each(text, host, [&](const std::string& found) { return stem + found.back(); });
  };
  LogFiles renamed;
  // A longer name would move the columns of an aligned table.
  for (const auto& [name, text] : logs.files)
    renamed[rename(name)] = contains(text, "--- ---") ? text : rename(text);
  logs.files = renamed;
  logs.label = rename(logs.label);
}

void shift_times(LabelledCase& logs, Random& random) {
  const std::time_t shift = static_cast<std::time_t>(random() % (300 * 86'400));
  const auto shifted = [&](const std::string& text, const char* format) {
    std::tm time{.tm_year = 126};
    strptime(text.c_str(), format, &time);
    time = fmt::gmtime(timegm(&time) + shift);
    return (std::ostringstream() << std::put_time(&time, format)).str();
  };
  static const RE2 stamp(
      R"(\d{4}-\d\d-\d\d[T _]\d\d:\d\d:\d\d|\bE\d{3,4} \d\d:\d\d:\d\d|\b1778\d{6}|)"
      R"((?:Ma[ry]|Apr|Sep|Oct|Dec|[Mm]ai|3月) +\d+ (?:2026 )?\d\d:\d\d:\d\d(?: UTC)?(?: 2026)?)");
  for (auto& [name, text] : logs.files) {
    text = replace_each(text, stamp, [&](std::string found) {
      if (found.size() == 10) return std::to_string(std::stoll(found) + shift);
      if (found[4] == '-') return shifted(found, fmt::format("%Y-%m-%d{}%T", found[10]).c_str());
      if (found[0] == 'E') return shifted(found[4] == ' ' ? "E0" + found.substr(1) : found, "E%m%d %T");
      RE2::Replace(&found, "^[Mm]ai", "May");
      RE2::Replace(&found, "^3月", "Mar");
      if (found.starts_with("Dec 31")) return shifted("2025 " + found, "%Y %b %d %T").substr(5);
      if (found.ends_with("UTC 2026")) return shifted(found, "%b %d %T UTC %Y");
      return shifted(found, found.ends_with("2026")   ? "%b %d %T %Y"
                            : contains(found, "2026") ? "%b %d %Y %T"
                                                      : "%b %e %T");
    });
  }
}

void change_prefixes(LabelledCase& logs, Random& random) {
  static const RE2 syslog(R"(^May +(\d\d) (\S+) (\S+) kernel: )");
  const std::string kernel = one_of(
      random, {R"(2026-05-\1T\2+0000 \3 kernel: )", R"(Mon 2026-05-\1 \2 UTC \3 kernel: )",
               R"(<4>1 2026-05-\1T\2.000412Z \3 kernel - - - )", R"(<4>May \1 \2 \3 kernel: [ 9966.503025] )",
               R"([Mon May \1 \2 2026] )", R"(2026-05-\1T\2,000412+00:00 )", R"(mai \1 \2 \3 kernel: )"});
  const std::string job = one_of(
      random, {"[default0]:", "(Trainer pid=3490362) ", "[train-job] ", "\x1b[36m(Worker pid=9)\x1b[0m "});
  change_lines(logs, [&](const std::string& name, std::string line) {
    if (name == "job.log" && !line.starts_with("{")) return job + line;
    if (name.ends_with("/syslog")) RE2::Replace(&line, syslog, kernel);
    return line;
  });
}

void add_noise(LabelledCase& logs, Random& random) {
  using namespace std::string_literals;
  change_lines(logs, [&](const std::string& name, const std::string& line) {
    static const RE2 continued(R"(^ +\S|^Root|\[0\]:|Exception ignored|Logging error|Link 08$|,c;)");
    if (is_table(name) || RE2::PartialMatch(line, continued) || random() % 3 != 0) return line;
    return line + "\n" +
           one_of(random, {"libibverbs: Warning: couldn't load driver 'libi40iw-rdmav34.so'"s,
                           "UserWarning: the handler of ValueError: is deprecated"s,
                           "WARNING retrying after ConnectionError: the metrics server is away"s,
                           "NCCL INFO NET/Plugin: Could not find: libnccl-net.so"s,
                           "pcieport 0000:3a:02.0: AER: Corrected error received: id=0010"s,
                           "NVRM: Xid (PCI:0000:9a:00): 92, High single-bit ECC error rate"s,
                           "mlx5_core 0000:5a:00.0: ACCESS_REG(0x805) op_mod(0x1) failed"s,
                           "\0\0\0\xff\xfe\x80 junk \x01\x1b"s});
  });
}

void save_differently(LabelledCase& logs, Random& random) {
  const bool coloured = random() % 2 == 0;
  change_lines(logs, [&](const std::string&, std::string line) {
    if (coloured) RE2::GlobalReplace(&line, "(Xid|WARN|rror|State)", "\x1b[01;31m\x1b[K\\1\x1b[m\x1b[K");
    return line + "\r";
  });
  for (auto& [name, text] : logs.files) text.insert(0, random() % 2 == 0 ? "\xef\xbb\xbf" : "");
}

// Enough that the lines which matter are found by their keywords, not by being among the first. A log's last
// stamp must stay within the 2 KiB that are read before its end.
void bury(LabelledCase& logs, Random& random) {
  std::string filler;
  for (auto lines = 40 + random() % 200; lines > 0; --lines) filler += std::string(random() % 90, '.') + "\n";
  for (auto& [name, text] : logs.files) {
    if (!is_table(name)) text = filler + text + filler.substr(0, 1024);
  }
}

void expect_labels_to_hold(const std::vector<Change>& changes, unsigned rounds) {
  for (unsigned seed = 1; seed <= rounds; ++seed) {
    Random random(seed);
    for (LabelledCase logs : labelled_cases()) {
      for (const auto& change : changes) change(logs, random);
      const attribution::Attribution result = attribute(logs.files);
      EXPECT_EQ(label_of(result), logs.label) << logs.name << ", seed " << seed << "\n" << explained(result);
    }
  }
}

TEST(Properties, RenamingHostsRenamesTheAnswer) { expect_labels_to_hold({rename_hosts}, 3); }
TEST(Properties, ShiftingAllTimesChangesNothing) { expect_labels_to_hold({shift_times}, 3); }
TEST(Properties, PrefixesChangeNothing) { expect_labels_to_hold({change_prefixes}, 3); }
TEST(Properties, NoiseChangesNothing) { expect_labels_to_hold({add_noise}, 3); }
TEST(Properties, ColoursAndLineEndsChangeNothing) { expect_labels_to_hold({save_differently}, 2); }
TEST(Properties, AllOfTheseTogetherChangeNothing) {
  expect_labels_to_hold({shift_times, change_prefixes, rename_hosts, add_noise, bury, save_differently}, 2);
}

TEST(Properties, DamagedLogsGiveADocumentThatReadsBack) {
  Random random = seeded(1);
  for (int round = 0; round < 10; ++round) {
    for (LabelledCase logs : labelled_cases()) {
      for (auto& [name, text] : logs.files) {
        for (int cut = 0; cut < 6; ++cut) {
          text.replace(random() % text.size(), random() % 9,
                       one_of(random, {"9999999999", "[", "]", ":", "|", "-", ",", " ", "\n", "\xff"}));
        }
      }
      const attribution::Attribution result = attribute(logs.files);
      const auto read = decode<attribution::Attribution>(json_text(attribution::attribution_json(result)));
      EXPECT_EQ(read.outcome, result.outcome);
      EXPECT_EQ(read.domain, result.domain);
      EXPECT_EQ(read.nodes.size(), result.nodes.size());  // JSON replaces a name's bytes that are no UTF-8.
      EXPECT_THAT(explained(result), testing::HasSubstr("Outcome"));
    }
  }
}

TEST(Properties, NeitherTheOrderOfFilesNorTheSizeOfBlocksChangesTheDocument) {
  Random random = seeded(1);
  for (const auto& each : labelled_cases()) {
    std::vector<std::pair<std::string, std::string>> files(each.files.begin(), each.files.end());
    std::ranges::shuffle(files, random);
    attribution::Analysis analysis;
    for (const auto& [name, text] : files) {
      for (std::size_t at = 0, size = 0; at < text.size(); at += size)
        analysis.append(name, text.substr(at, size = 1 + random() % 70));
    }
    EXPECT_EQ(attribution::attribution_json(analysis.attribution(), true),
              attribution::attribution_json(attribute(each.files), true))
        << each.name;
  }
}

}  // namespace
}  // namespace mndiag
