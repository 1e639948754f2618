#include <cblas.h>
#include <gtest/gtest.h>

#include <bit>
#include <cmath>

#include "results/model/samples.hpp"
#include "workloads/checks/gemm_reference.hpp"
#include "workloads/mnubergemm/calibration.hpp"

namespace mndiag {
namespace {

std::vector<float> product_of(const workload::GemmInputs& inputs) {
  const auto [m, n, k] = inputs.shape;
  std::vector<float> c(static_cast<std::size_t>(m) * n);
  openblas_set_num_threads(1);  // As in a rank. ThreadSanitizer cannot see how OpenBLAS's threads take turns.
  cblas_sgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, m, n, k, 1, inputs.a.data(), m, inputs.b.data(), k,
              0, c.data(), m);
  return c;
}

// The order of summation with the largest rounding error.
std::vector<float> plainly_summed(const workload::GemmInputs& inputs) {
  const auto [m, n, k] = inputs.shape;
  std::vector<float> c(static_cast<std::size_t>(m) * n);
  for (int column = 0; column < n; ++column) {
    for (int i = 0; i < k; ++i) {
      for (int row = 0; row < m; ++row)
        c[column * m + row] += inputs.a[i * m + row] * inputs.b[column * k + i];
    }
  }
  return c;
}

workload::GemmInputs rounded_to_tf32(workload::GemmInputs inputs) {
  for (auto* matrix : {&inputs.a, &inputs.b}) {
    for (float& value : *matrix)
      value = std::bit_cast<float>((std::bit_cast<std::uint32_t>(value) + 0x1000U) & ~0x1fffU);
  }
  return inputs;
}

TEST(GemmReference, TheBoundAdmitsFp32AndRefusesTf32) {
  for (const int k : {16, 256, 4096, 16384}) {
    const workload::GemmInputs inputs = workload::full_mantissa_inputs({32, 36, k});
    EXPECT_EQ(workload::check_against_float64(inputs, product_of(inputs), [] {}), std::nullopt) << k;
    EXPECT_EQ(workload::check_against_float64(inputs, plainly_summed(inputs), [] {}), std::nullopt) << k;
    EXPECT_NE(workload::check_against_float64(inputs, product_of(rounded_to_tf32(inputs)), [] {}),
              std::nullopt)
        << k;
  }
}

TEST(GemmReference, PoisonInTheLastPanelIsSeen) {
  const workload::GemmInputs inputs = workload::full_mantissa_inputs({16, 300, 16});
  auto product = product_of(inputs);
  product.back() = std::nanf("");
  EXPECT_NE(workload::check_against_float64(inputs, product, [] {}), std::nullopt);
}

TEST(GemmReference, ALargeProductCostsNoMoreThanItsBudgetAndNoColumnGoesUnchecked) {
  const workload::GemmInputs inputs = workload::full_mantissa_inputs({16, 1024, 256});
  const double budget = inputs.shape.flops() / 8;
  const auto right = product_of(inputs);
  int panels = 0;
  EXPECT_EQ(workload::check_against_float64(
                inputs, right, [&] { ++panels; }, budget),
            std::nullopt);
  EXPECT_EQ(panels, 1);
  EXPECT_NE(workload::check_against_float64(
                inputs, product_of(rounded_to_tf32(inputs)), [] {}, budget),
            std::nullopt);
  for (std::size_t column = 1015; column < 1024; ++column) {
    auto wrong = right;
    wrong[16 * column + 3] += 0.01F;
    EXPECT_NE(workload::check_against_float64(
                  inputs, wrong, [] {}, budget),
              std::nullopt)
        << column;
  }
}

TEST(GemmReference, TheExactCheckSeesEveryBit) {
  const workload::GemmInputs inputs = workload::exact_inputs({16, 20, 16384});
  const auto right = product_of(inputs);
  EXPECT_EQ(workload::check_exactly(inputs, right), std::nullopt);
  for (unsigned bit = 0; bit < 32; ++bit) {
    auto wrong = right;
    wrong[77] = std::bit_cast<float>(std::bit_cast<std::uint32_t>(wrong[77]) ^ (1U << bit));
    EXPECT_NE(workload::check_exactly(inputs, wrong), std::nullopt) << bit;
  }
}

TEST(Calibration, FindsWorkOfTheWantedLength) {
  using Time = std::chrono::duration<double>;
  const auto on_a_gpu = [](workload::PulseWork work) {
    return Time(work.products * (6e-6 + work.shape.flops() / 40e12));
  };
  for (const double target : {20e-6, 50e-6, 1e-3, 0.5}) {
    EXPECT_NEAR(on_a_gpu(workload::calibrate(Time(target), 4096, on_a_gpu)).count() / target, 1, 0.1)
        << target;
  }
  EXPECT_EQ(workload::calibrate(Time(1e-7), 4096, on_a_gpu).products, 1);
}

TEST(Samples, StayRepresentativeOfALongSeries) {
  Samples samples;
  for (int i = 0; i < 1'000'000; ++i) samples.add(i);
  EXPECT_NEAR(samples.median(), 500'000, 1000);
  EXPECT_NEAR(samples.quantile(0.99), 990'000, 1000);
}

}  // namespace
}  // namespace mndiag
