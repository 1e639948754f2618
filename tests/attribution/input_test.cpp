#include <archive.h>
#include <archive_entry.h>
#include <gmock/gmock.h>

#include <random>

#include "results/attribution/matching/event.hpp"
#include "results/attribution/reading/keyword_finder.hpp"
#include "results/attribution/rendering.hpp"
#include "tests/attribution/cases.hpp"

namespace mndiag {
namespace {

using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;

const std::string lost_gpu = "[51312.009338] NVRM: Xid (PCI:0000:3b:00): 79, GPU has fallen off the bus.\n";

std::string packed(const LogFiles& files, int filter, int format) {
  std::string bytes(1U << 20U, '\0');
  std::size_t used = 0;
  const std::unique_ptr<archive, decltype(&archive_write_free)> writer(archive_write_new(),
                                                                       archive_write_free);
  archive_write_add_filter(writer.get(), filter);
  archive_write_set_format(writer.get(), format);
  archive_write_set_bytes_in_last_block(writer.get(), 1);
  archive_write_open_memory(writer.get(), bytes.data(), bytes.size(), &used);
  for (const auto& [name, text] : files) {
    const std::unique_ptr<archive_entry, decltype(&archive_entry_free)> entry(archive_entry_new(),
                                                                              archive_entry_free);
    archive_entry_set_pathname(entry.get(), name.c_str());
    archive_entry_set_filetype(entry.get(), AE_IFREG);
    archive_entry_set_size(entry.get(), std::ssize(text));
    archive_write_header(writer.get(), entry.get());
    archive_write_data(writer.get(), text.data(), text.size());
  }
  archive_write_close(writer.get());
  return bytes.substr(0, used);
}

std::string gzipped(const std::string& text) {
  return packed({{"x", text}}, ARCHIVE_FILTER_GZIP, ARCHIVE_FORMAT_RAW);
}

TEST(Input, ArchivesAndWhatIsPackedInThemAreKnownByContent) {
  const LabelledCase& logs = case_named("xid79-surprise-down");
  LogFiles members;
  for (const auto& [name, text] : logs.files) members[name + ".1.gz"] = gzipped(text);
  for (const int filter : {ARCHIVE_FILTER_NONE, ARCHIVE_FILTER_GZIP, ARCHIVE_FILTER_XZ, ARCHIVE_FILTER_ZSTD,
                           ARCHIVE_FILTER_BZIP2}) {
    const attribution::Attribution result =
        LogFolder({{"attachment", packed(members, filter, ARCHIVE_FORMAT_TAR_USTAR)}}).attribution();
    EXPECT_EQ(label_of(result), logs.label) << filter;
    EXPECT_EQ(result.evidence_status, attribution::EvidenceStatus::complete);
    EXPECT_THAT(result.evidence.at(0).file, testing::EndsWith("attachment/node03/dmesg.log.1.gz"));
  }
  EXPECT_EQ(
      label_of(
          LogFolder({{"a.zip", packed(logs.files, ARCHIVE_FILTER_NONE, ARCHIVE_FORMAT_ZIP)}}).attribution()),
      logs.label);
}

TEST(Input, WhatCannotBeReadIsReportedAndTheRestIsUsed) {
  const std::string whole = gzipped(case_named("orted-not-found").files.at("job.log"));
  const LogFolder folder({{"node7/dmesg", lost_gpu},
                          {"cut.gz", whole.substr(0, whole.size() / 2)},
                          {"core", "\177ELF CUDA out of memory"}});
  std::filesystem::create_symlink("nowhere", folder / "dangling");
  std::filesystem::create_symlink("..", folder / "node7/loop");
  const attribution::Attribution result = folder.attribution();
  EXPECT_EQ(label_of(result), "unknown gpu node7 79");
  EXPECT_EQ(result.evidence_status, attribution::EvidenceStatus::partial);
  const auto reason = [](const char* text) {
    return Field(&attribution::UnreadSource::reason, HasSubstr(text));
  };
  EXPECT_THAT(result.unreadable,
              ElementsAre(reason("not a log"), reason("cut short"), reason("No such file")));
}

TEST(Input, NothingToReadIsNoEvidence) {
  EXPECT_EQ(LogFolder(LogFiles{{"empty.gz", gzipped("")}}).attribution().evidence_status,
            attribution::EvidenceStatus::none);
}

TEST(Input, ArchivesNestOnlySoDeep) {
  std::string bytes = lost_gpu;
  for (int depth = 0; depth < 6; ++depth)
    bytes = packed({{"inner", bytes}}, ARCHIVE_FILTER_NONE, ARCHIVE_FORMAT_TAR_USTAR);
  EXPECT_THAT(LogFolder({{"outer", bytes}}).attribution().unreadable.at(0).reason, HasSubstr("nested"));
}

TEST(Input, ATableMayEndItsLinesWithCarriageReturnsAlone) {
  EXPECT_EQ(label_of(attribute({{"sacct", "JobID|State\r7|TIMEOUT\r"}})), "cancelled scheduler - -");
}

const std::string raised_then_cancelled =
    "node12: [rank9]: KeyError: 'input_ids'\n"
    "slurmstepd: error: *** STEP 7.0 ON node11 CANCELLED AT 2026-03-29T12:00:21 ***\n";

std::string chatter(std::size_t lines) {
  std::string text;
  while (lines-- > 0) text += "the next shard is being loaded\n";
  return text;
}

TEST(Input, ALogMayEndItsLinesWithCarriageReturnsAlone) {
  for (const std::size_t lines : {0, 40, 30'000}) {
    for (const char* ending : {"", "\n"}) {
      std::string text = chatter(lines) + raised_then_cancelled;
      std::ranges::replace(text, '\n', '\r');
      const attribution::Attribution result = attribute({{"job.log", text + ending}});
      ASSERT_EQ(label_of(result), "failed application node12 -") << lines;
      EXPECT_EQ(result.evidence.at(0).line, lines + 1);
    }
  }
}

TEST(Input, TheRedrawsOfAProgressBarAreOneLine) {
  for (const std::size_t bytes : {100, 600'000}) {
    std::string bar;
    while (bar.size() < bytes) bar += "\r 81%|########  | 8110/10000";
    EXPECT_EQ(attribute({{"job.log", bar + "\r\n" + raised_then_cancelled}}).evidence.at(0).line, 2U);
  }
}

TEST(Input, NoBreakSpacesAreSpaces) {
  const std::string error = "node12:\u00a0[rank9]:\u00a0KeyError:\u00a0'input_ids'\n";
  for (const auto& text :
       {error, chatter(500) + error, "a\u00a0title\n" + chatter(500) + error + chatter(500)})
    EXPECT_EQ(label_of(attribute({{"job.log", text}})), "failed application node12 -");
}

attribution::Attribution of_accounts(const std::string& rows) {
  return attribute({{"sacct", "JobID|JobName|State|Start|NodeList\n" + rows}});
}

TEST(Accounts, TimesAreReadInAnyFormThatIsUnambiguous) {
  for (const std::string time :
       {"17.03.2026 02:20:00", "17/03/2026 02:20:00", "3/17/2026 2:20:00 AM", "46098.0972222222"}) {
    const attribution::Attribution result = of_accounts("7|lm|FAILED|" + time + "|n1\n");
    EXPECT_EQ(result.attempt.started, "2026-03-17T02:20:00") << time;
    EXPECT_THAT(result.notices, testing::IsEmpty());
  }
  for (const std::string time : {"03/07/2026 02:20:00", "Ystday 02:20", "46098"})
    EXPECT_THAT(of_accounts("7|lm|FAILED|" + time + "|n1\n").notices, ElementsAre(HasSubstr(time)));
  EXPECT_THAT(of_accounts("7|lm|FAILED|Unknown|n1\n").notices, testing::IsEmpty());
}

TEST(Accounts, AJobThatASpreadsheetNumberedLikeAStepIsKnownByItsSteps) {
  const std::string job = "7.0|lm|FAILED||n[1-2]\n";
  EXPECT_THAT(of_accounts(job + "7.batch|batch|FAILED||n1\n").attempt.hosts, ElementsAre("n1", "n2"));
  EXPECT_THAT(of_accounts(job).notices, ElementsAre(HasSubstr("7.0 is a step")));
}

TEST(Accounts, AJobsNameMayHoldLineBreaks) {
  for (const std::string name : {"lm\nrun", "\"lm\nrun\"", "lm\nsecond\r\nrun"}) {
    const attribution::Attribution result =
        of_accounts("7|" + name + "|TIMEOUT||n[1-2]\n7.0|python|CANCELLED||n1\n");
    EXPECT_THAT(result.attempt.hosts, ElementsAre("n1", "n2")) << name;
    EXPECT_THAT(result.notices, testing::IsEmpty());
  }
  EXPECT_THAT(of_accounts("7|lm|run|TIMEOUT||n1\n").notices, ElementsAre(HasSubstr("sacct:2")));
}

TEST(Accounts, ASpreadsheetsHeaderIsKnown) {
  EXPECT_EQ(label_of(attribute({{"sacct", "Job Id|State|Failed Node\n||-\n7|NODE_FAIL|n2\n"}})),
            "failed host n2 -");
}

TEST(Input, Utf16IsRead) {
  std::string wide = "\xff\xfe";
  for (const char c : lost_gpu) wide += {c, '\0'};
  EXPECT_EQ(label_of(LogFolder({{"node7/dmesg", wide}}).attribution()), "unknown gpu node7 79");
}

TEST(Input, ReadingCanBeStoppedInsideAnArchive) {
  const LogFolder folder({{"a.gz", gzipped(std::string(1U << 20U, '\n'))}});
  attribution::Analysis analysis;
  analysis.on_progress([calls = 0]() mutable {
    if (++calls > 4) throw std::runtime_error("stop");
  });
  EXPECT_THROW(analysis.add_path(folder / "a.gz"), std::runtime_error);
}

TEST(Input, AMessageIsFoundAtTheEndOfAVeryLongLine) {
  std::string bar;
  while (bar.size() < 600'000) bar += "\r 81%|########  | 8110/10000 [3:59:51<55:54]" + std::string(400, ' ');
  for (const auto& before : {bar, std::string(600'000, 'x')}) {
    const attribution::Attribution result = attribute(
        {{"job.log",
          "\n\n" + before +
              "slurmstepd: error: *** JOB 7 ON n1 CANCELLED AT 2026-03-29T12:00:21 DUE TO TIME LIMIT ***"}});
    ASSERT_EQ(label_of(result), "cancelled scheduler - -");
    EXPECT_EQ(result.evidence.at(0).line, 3U);
    EXPECT_THAT(result.evidence.at(0).text, HasSubstr("TIME LIMIT"));
  }
}

TEST(Input, AFolderThatIsTheJobsNamesNoHost) {
  EXPECT_EQ(label_of(attribute({{"crash7/dmesg", lost_gpu}, {"crash7/out", "step 1 loss 2.0\n"}})),
            "failed gpu - 79");
  EXPECT_EQ(label_of(attribute({{"logs/2026-05-11/dmesg.txt", lost_gpu}})), "unknown gpu - 79");
  EXPECT_EQ(label_of(attribute({{"logs/atlas/dmesg", lost_gpu}, {"logs/out", "step 1 loss 2.0\n"}})),
            "failed gpu atlas 79");
}

TEST(Input, ALogCannotSteerTheTerminal) {
  const std::string text = explained(attribute({{"a\x1b]0;x\a",
                                                 "ValueError: \x9b"
                                                 "2J\a\n"}}));
  EXPECT_THAT(text, HasSubstr("ValueError: \\x9b2J\\x07"));
  EXPECT_EQ(text.find_first_of("\x1b\a\x9b"), std::string::npos);
}

TEST(KeywordFinder, AgreesWithAPlainSearch) {
  std::mt19937 random = seeded(1);
  const auto letters = [&](std::size_t count) {
    std::string text;
    while (text.size() < count) text += "ab"[random() % 2];
    return text;
  };
  for (std::size_t round = 0; round < 2000; ++round) {
    const std::vector<std::string> keywords{letters(4 + round % 6), letters(9), letters(7)};
    const std::string text = letters(random() % 120);
    const auto found = attribution::KeywordFinder(keywords).find_all(text);
    for (std::size_t i = 0; i < keywords.size(); ++i) {
      ASSERT_EQ(std::ranges::count(found, i) > 0, text.find(keywords[i]) != std::string::npos)
          << keywords[i] << " in " << text;
    }
  }
}

TEST(Input, LinesOfHumanReadableDmesgTakeTheTimeOfTheirMinute) {
  const auto label_with = [](const std::string& minute) {
    std::string chatter;
    for (int line = 0; line < 100; ++line) chatter += "[  +0.000213] audit: type=1400 apparmor=STATUS\n";
    return label_of(attribute(
        {{"job.log", "2026-05-11 10:01:55 step 310 loss 2.011\nsrun: error: node11: task 0: Aborted\n"},
         {"node12/dmesg", "[May 2 08:00] usb 1-1: new device\n" + chatter + minute + " usb 1-1: gone\n" +
                              chatter +
                              "[  +1.500213] NVRM: Xid (PCI:0000:3b:00): 94, pid=310, Contained: SM\n"}}));
  };
  EXPECT_EQ(label_with("[May11 10:02]"), "failed gpu node12 94");
  EXPECT_EQ(label_with("[May 9 10:02]"), "failed unattributed - -");
}

TEST(EventStore, AFloodDisplacesOnlyItsOwnKindWhateverTheOrder) {
  const std::array<attribution::LogSource, 3> sources;
  const auto kept = [&](const std::vector<int>& order) {
    attribution::EventStore store(100);
    for (const int source : order) {
      for (int rank = 0; rank < (source == 0 ? 1 : 500); ++rank)
        store.add({.source = &sources.at(source), .rank = rank});
    }
    std::vector<std::pair<std::ptrdiff_t, int>> events;
    for (const attribution::Event* event : store.events())
      events.emplace_back(event->source - sources.data(), *event->rank);
    return events;
  };
  EXPECT_THAT(kept({0, 1, 2}),
              testing::AllOf(testing::SizeIs(testing::Le(100)), testing::Contains(testing::Pair(0, 0))));
  EXPECT_EQ(kept({0, 1, 2}), kept({2, 1, 0}));
}

TEST(Input, WhatUnpacksWithoutEndIsGivenUpAndWhatCameFirstCounts) {
  const std::string member =
      packed({{"", std::string(1U << 24U, '.')}}, ARCHIVE_FILTER_ZSTD, ARCHIVE_FORMAT_RAW);
  std::string bomb;
  for (int i = 0; i < 10'000; ++i) bomb += member;
  const LogFolder folder({{"node7/a.gz", gzipped(lost_gpu)}, {"node7/b.zst", bomb}});
  const attribution::Attribution result = folder.attribution();
  EXPECT_EQ(label_of(result), "unknown gpu node7 79");
  EXPECT_THAT(attribution::attribution_text(result, {.width = 1000}, false),
              HasSubstr("unpacks to more than the limit"));
}

}  // namespace
}  // namespace mndiag
