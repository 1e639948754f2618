// The question that gathers what a job offers about its hang: PyTorch's Flight Recorder dumps and NCCL's RAS
// report.
#pragma once

#include "results/model/fields.hpp"

namespace mndiag {

// The files PREFIX0, PREFIX1 and so on.
struct DumpFiles {
  std::string prefix;
  std::vector<int> ranks;
  MNDIAG_FIELDS(prefix, ranks)
};

struct SentDump {
  int rank = 0;
  std::string text;  // Shortened, in JSON.
  std::string error;
  MNDIAG_FIELDS(rank, text, error)
};

struct LiveRank {
  int rank = 0;
  int pid = 0;
  MNDIAG_FIELDS(rank, pid)
};

struct HangAnswer {
  std::vector<LiveRank> ranks;
  std::vector<SentDump> dumps;     // Those of the live ranks, or those that were asked for.
  std::vector<DumpFiles> offered;  // All that the host sees, which on a shared file system is every rank's.
  std::string ras_report;
  MNDIAG_FIELDS(ranks, dumps, offered, ras_report)
};

struct HangQuestion {
  using Answer = HangAnswer;

  std::string slurm_job;              // If empty, any job's ranks.
  std::string user;                   // Whose files count once no rank is left; if empty, the asker's.
  bool asks_ranks = true;             // Otherwise only files are looked for.
  std::vector<std::string> prefixes;  // Beside those in the ranks' environment, and PyTorch's defaults.
  // The files' ages, so that the host's clock does not matter. A negative one is in the future.
  double newer_than_s = 0;
  double older_than_s = -3600;
  std::vector<DumpFiles> wanted;  // If there are any, nothing else is done.
  MNDIAG_MESSAGE(hang, slurm_job, user, asks_ranks, prefixes, newer_than_s, older_than_s, wanted)
};

}  // namespace mndiag
