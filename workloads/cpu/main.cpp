#include "workloads/cpu/cpu_device.hpp"
#include "workloads/program/program.hpp"

int main(int argc, char** argv) {
  return mndiag::workload::run_program(
      {.streams_call_mpi = true, .open_device = mndiag::workload::cpu::open_device}, {argv + 1, argv + argc});
}
