#include "workloads/catalogue/catalogue.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "results/model/failure.hpp"
#include "results/model/text.hpp"
#include "workloads/catalogue/qualification.hpp"
#include "workloads/catalogue/test_cases.hpp"

namespace mndiag::catalogue {
namespace {

using enum ParameterType;

constexpr double thirty_days = 30 * 24 * 3600;

ParameterGroup mnubergemm() {
  return {
      .name = "mnubergemm",
      .summary = "Pulsed FP32 GEMM, copies and all-reduce at the same time, with every result verified.",
      .parameters =
          {
              {"time_to_run", integer, "3600", "Seconds of load, after start-up.", 1, thirty_days,
               Unit::seconds},
              {"freq", real, "10000", "GEMM pulses per second.", 1, 1'000'000},
              {"duty", real, "0.5", "The share of each period that the GEMM runs; 1 is a continuous burn.",
               0.01, 1},
              {.name = "activities",
               .type = list,
               .default_value = "gemm,copy,allreduce",
               .help = "Which activities run.",
               .choices = {"gemm", "copy", "allreduce"}},
              {"gemm_size", integer, "",
               "The side of the unpulsed GEMM's matrices, rounded down to a multiple of 16. By default 4096 "
               "on a "
               "data-centre GPU and 256 on a CPU.",
               64, 16384},
          },
      .ignored = {"MM_*", "CE_*", "NET_*", "workload", "max_workload", "dynamic_adj", "no_graphs"},
      .traits = {.timing = Timing::duration,
                 .has_nvidia_program = true,
                 .cases_parameter = "activities",
                 .loads_evenly = true},
  };
}

std::vector<std::string> distinct(const std::vector<TestCase>& cases, std::string TestCase::*member) {
  std::vector<std::string> values;
  for (const auto& test : cases) {
    if (values.empty() || values.back() != test.*member) values.push_back(test.*member);
  }
  return values;
}

ParameterGroup mnnvbandwidth() {
  return {
      .name = "mnnvbandwidth",
      .summary = "Bandwidth between pairs of GPUs in each direction, with the slow or broken part named.",
      .parameters =
          {
              {.name = "testcase",
               .type = list,
               .help = "The test cases, separated by spaces or commas. By default the two memcpy cases that "
                       "use the copy engine one way.",
               .choices = distinct(nvbandwidth_cases(), &TestCase::name)},
              {"testcasePrefixes", text, "",
               "Instead of testcase: every test case that starts with one of these."},
              {"bufferSize", integer, "",
               "MiB for each transfer. By default 512, but 4 on a CPU and 1 with gpuPairs.", 1, 1 << 20,
               Unit::mebibytes},
              {"testSamples", integer, "3", "Samples of 16 copies for each pair; 1 with gpuPairs.", 1, 1000},
              {"targetNumPairs", integer, "",
               "How many pairs to measure, or -1 for all. By default all up to 16 GPUs, and otherwise as "
               "many as there are GPUs.",
               -1, 1'000'000},
              {.name = "gpuPairs",
               .type = choice,
               .help = "Check that every pair can read each other's data, in rounds of disjoint pairs.",
               .choices = {"all"}},
              {"time_to_run", integer, "3600",
               "A deadline in seconds, at which what has been measured is kept.", 1, thirty_days,
               Unit::seconds},
              {"useMean", flag, "false", "Report the mean of the samples instead of their median."},
              {"skipVerification", flag, "false",
               "Has no effect: nothing passes unverified, and verifying is not timed."},
              {"disableAffinity", flag, "false", "Has no effect: ranks are never bound to processors."},
              {"useHugePages", flag, "false", "Has no effect: these test cases use no host memory."},
          },
      .traits = {.measures_transfers = true},
  };
}

ParameterGroup nvloom() {
  return {
      .name = "nvloom",
      .summary = "Suites of traffic patterns for an NVLink fabric or a network, repeated for a time.",
      .parameters =
          {
              {.name = "suite",
               .type = choice,
               .default_value = "gpu-to-rack",
               .help = "The suite.",
               .choices = distinct(nvloom_cases(), &TestCase::suite),
               .unsupported = {"pairwise-cft", "multicast-cft", "csv"}},
              {.name = "testcase",
               .type = list,
               .help = "These test cases, instead of a suite.",
               .choices = distinct(nvloom_cases(), &TestCase::name)},
              {"time_to_run", integer, "3600",
               "Every test case runs once. Then each repeats, in whole passes, until it has had (time_to_run "
               "- 30) / cases seconds, at least 1, or the time is up.",
               1, thirty_days, Unit::seconds},
              {"buffer_size", integer, "",
               "Bytes for each transfer. By default 536870912, but 4194304 on a CPU.", 4096, 0x1p40,
               Unit::bytes},
              {"iterations", integer, "16",
               "Timed copies in each measurement, or as many as fit in a quarter of a second.", 1, 10'000},
              {.name = "allocation_strategy",
               .type = choice,
               .default_value = "reuse",
               .help = "With unique, each measurement has new buffers. cudapool is treated as reuse.",
               .choices = {"reuse", "unique", "cudapool"}},
              {"rich_output", flag, "false", "Report each sample too, up to 100 for a pair."},
          },
      .traits = {.timing = Timing::repeats, .measures_transfers = true, .uses_racks = true},
  };
}

ParameterGroup nccl() {
  return {
      .name = "nccl",
      .summary = "Verified NCCL collectives over a range of sizes, with bandwidths and time percentiles.",
      .parameters =
          {
              {.name = "collectives",
               .type = list,
               .default_value = "all_reduce,all_gather,reduce_scatter,broadcast,alltoall,sendrecv",
               .help = "Which operations run.",
               .choices = {"all_reduce", "all_gather", "reduce_scatter", "broadcast", "alltoall",
                           "sendrecv"}},
              {"min_bytes", integer, "1024", "The first size.", 16, 0x1p32, Unit::bytes},
              {"max_bytes", integer, "",
               "The last size. By default 1 GiB on a data-centre GPU and 4 MiB on a CPU.", 16, 0x1p32,
               Unit::bytes},
              {"step_factor", integer, "4", "Each size is this many times the one before.", 2, 1024},
              {"iterations", integer, "20", "Timed operations at each size.", 1, 100'000},
              {"time_to_run", integer, "3600",
               "A deadline in seconds, at which what has been measured is kept.", 1, thirty_days,
               Unit::seconds},
          },
      .traits = {.cases_parameter = "collectives"},
  };
}

ParameterGroup fabric() {
  return {
      .name = "fabric",
      .summary = "Every adapter and uplink of the network's map, with the faulty cable or switch named.",
      .parameters =
          {
              {"time_to_run", integer, "60", "Seconds for which the rounds repeat. Each runs at least once.",
               1, thirty_days, Unit::seconds},
              {"buffer_size", integer, "",
               "Bytes for each transfer. By default 536870912, but 4194304 on a CPU.", 4096, 0x1p32,
               Unit::bytes},
              {"iterations", integer, "16",
               "Timed transfers in each of a round's three samples, or as many as fit in a quarter of a "
               "second.",
               1, 10'000},
              {.name = "routing",
               .type = choice,
               .default_value = "auto",
               .help = "Whether transfers follow the switches' tables. With auto they do, unless "
                       "InfiniBand's links are of EDR or later, which may route adaptively.",
               .choices = {"auto", "fixed", "adaptive"}},
          },
      .traits = {.timing = Timing::repeats,
                 .measures_transfers = true,
                 .uses_map = true,
                 .overtime_seconds = 900},
  };
}

ParameterSpec seed_parameter() {
  return {"seed", integer,
          "",     "Chooses the data. By default it is new for each run, and the result has it.",
          0,      0xffffffff};
}

ParameterSpec all_of(std::string name, std::string help, const std::vector<std::string>& choices) {
  return {.name = std::move(name),
          .type = list,
          .default_value = join(choices, ","),
          .help = std::move(help),
          .choices = choices};
}

ParameterGroup memory() {
  return {
      .name = "memory",
      .summary = "Patterns over most of each device's memory, with the offset and the bits of what is wrong.",
      .parameters =
          {
              {"time_to_run", integer, "60",
               "Seconds for which the patterns repeat. Each runs at least once.", 1, thirty_days,
               Unit::seconds},
              {"size", size, "",
               "Bytes, as 512M or 20G, or a share of the free memory, as 50%. By default 90% on a GPU and "
               "256M on a CPU."},
              all_of("patterns", "Which patterns run.",
                     {"address", "moving_inversions", "random", "retention"}),
              seed_parameter(),
          },
      .traits = {.timing = Timing::duration,
                 .cases_parameter = "patterns",
                 .is_local = true,
                 .loads_evenly = true,
                 .reports_ecc = true},
  };
}

ParameterGroup compute() {
  return {
      .name = "compute",
      .summary =
          "A screen for silent corruption: products in every number type, and the same work on every SM.",
      .parameters =
          {
              {"time_to_run", integer, "60",
               "Seconds for which new inputs are tried. Each test case runs at least once.", 1, thirty_days,
               Unit::seconds},
              all_of("testcase",
                     "The types to multiply in, of which those that a device lacks are waived, and the SMs' "
                     "own test.",
                     {"fp64", "fp32", "tf32", "bf16", "fp16", "fp8", "sm"}),
              seed_parameter(),
          },
      .traits = {.timing = Timing::duration,
                 .cases_parameter = "testcase",
                 .is_local = true,
                 .loads_evenly = true},
  };
}

ParameterGroup hostcopy() {
  return {
      .name = "hostcopy",
      .summary =
          "Verified copies between each GPU and its host's pinned memory, one GPU at a time and then all "
          "together.",
      .parameters =
          {
              {"time_to_run", integer, "20",
               "Seconds that the GPUs of a host share. Each copy runs at least three times.", 1, thirty_days,
               Unit::seconds},
              all_of("testcase", "Which copies run.",
                     {"host_to_device", "device_to_host", "host_bidirectional"}),
              {"buffer_size", integer, "", "Bytes for each copy. By default 536870912, but 2097152 on a CPU.",
               4096, 0x1p34, Unit::bytes},
          },
      .traits = {.timing = Timing::duration,
                 .cases_parameter = "testcase",
                 .is_local = true,
                 .reports_pcie = true},
  };
}

}  // namespace

const std::vector<ParameterGroup>& workloads() {
  static const std::vector<ParameterGroup> all{mnubergemm(), mnnvbandwidth(), nvloom(),   nccl(),
                                               memory(),     compute(),       hostcopy(), fabric()};
  return all;
}

const ParameterGroup& open_mpi_parameters() {
  static const ParameterGroup group{
      .name = "openmpi",
      .summary = "How any workload is launched.",
      .parameters =
          {{.name = "launch",
            .type = choice,
            .default_value = "agent",
            .help = "Whether mpirun starts its daemons through mndiag's connections, or by its own SSH.",
            .choices = {"agent", "ssh"}},
           {"detect_interfaces", flag, "true",
            "Keep Open MPI and NCCL to the network by which the head reaches the hosts, unless their "
            "interfaces are "
            "configured; 0 turns that off."}},
  };
  return group;
}

const ParameterGroup& find_workload(std::string_view name) {
  std::vector<std::string> names;
  for (const auto& workload : workloads()) {
    if (workload.name == lower_case(trim(name))) return workload;
    names.push_back(workload.name);
  }
  if (lower_case(trim(name)) == qualification)
    throw_usage("qualify is a command, and no workload", "Run 'mndiag qualify'.");
  throw_usage(fmt::format("there is no workload {}{}", quote(name), suggestion(name, names)),
              parse_integer(name) ? "'mndiag list' shows the workloads. For levels like those of dcgmi diag, "
                                    "see 'mndiag qualify --help'."
                                  : "'mndiag list' shows the workloads.");
}

WorkloadTraits traits_of(std::string_view workload) {
  const auto found = std::ranges::find(workloads(), lower_case(trim(workload)), &ParameterGroup::name);
  return found == workloads().end() ? WorkloadTraits{} : found->traits;
}

std::string allowed_values(const ParameterSpec& parameter) {
  if (parameter.type == integer || parameter.type == real) {
    return fmt::format("{} to {}", parameter.minimum, parameter.maximum);
  }
  if (parameter.choices.size() < 2) return join(parameter.choices, "");
  return fmt::format("{} {} {}", join({parameter.choices.begin(), parameter.choices.end() - 1}, ", "),
                     parameter.type == list ? "and" : "or", parameter.choices.back());
}

}  // namespace mndiag::catalogue
