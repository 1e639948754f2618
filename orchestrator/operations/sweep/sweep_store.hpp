#pragma once

#include <filesystem>

#include "orchestrator/system/descriptor.hpp"
#include "results/rendering/sweep_report.hpp"

namespace mndiag::sweep {

// Makes this the state directory's only sweep, for as long as the descriptor is open, however the process
// ends. Throws a reservation failure that names the other one.
os::Descriptor lock_sweeps(const std::filesystem::path& state_dir, const RunInfo& sweep);

// Replaces the result in the sweep's folder, which it creates. Throws a rendering failure.
void save_sweep(const rendering::SweepReport& report);

}  // namespace mndiag::sweep
