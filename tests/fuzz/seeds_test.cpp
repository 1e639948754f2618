#include <gtest/gtest.h>

#include "orchestrator/system/machine.hpp"
#include "tests/fuzz/targets.hpp"

namespace mndiag::test {
namespace {

// Files named found-* once broke a parser, and need only be survived.
TEST(Fuzzing, EachTargetAcceptsItsSeedsAndSurvivesWhatWasFound) {
  for (const auto& [name, target] : fuzz_targets()) {
    int seeds = 0;
    for (const auto& seed : std::filesystem::directory_iterator(MNDIAG_FUZZ_SEEDS "/" + name)) {
      const bool accepted = target(os::read_small_file(seed.path()));
      EXPECT_TRUE(accepted || seed.path().filename().string().starts_with("found-")) << seed.path();
      ++seeds;
    }
    EXPECT_GT(seeds, 0) << name;
  }
}

}  // namespace
}  // namespace mndiag::test
