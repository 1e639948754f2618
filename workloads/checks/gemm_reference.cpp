#include "workloads/checks/gemm_reference.hpp"

#include <cblas.h>
#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>

namespace mndiag::workload {
namespace {

GemmInputs generate_inputs(GemmShape shape, float (*from_word)(std::uint32_t)) {
  const auto matrix = [&](int rows, int columns, std::uint32_t seed) {
    std::vector<float> values(static_cast<std::size_t>(rows) * columns);
    const kernels::Pattern pattern{seed};
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = from_word(pattern.word(i));
    return values;
  };
  return {shape, matrix(shape.m, shape.k, 1), matrix(shape.k, shape.n, 2)};
}

std::vector<double> times_vector(std::span<const float> matrix, const std::vector<double>& vector) {
  std::vector<double> result(matrix.size() / vector.size());
  for (std::size_t column = 0; column < vector.size(); ++column) {
    for (std::size_t row = 0; row < result.size(); ++row)
      result[row] += matrix[column * result.size() + row] * vector[column];
  }
  return result;
}

std::vector<double> row_lengths(const GemmInputs& inputs) {
  std::vector<double> lengths(inputs.shape.m);
  for (std::size_t start = 0; start < inputs.a.size(); start += lengths.size()) {
    for (std::size_t row = 0; row < lengths.size(); ++row)
      lengths[row] += inputs.a[start + row] * inputs.a[start + row];
  }
  for (double& length : lengths) length = std::sqrt(length);
  return lengths;
}

double one_element(const GemmInputs& inputs, std::size_t row, std::size_t column) {
  const auto [m, n, k] = inputs.shape;
  double sum = 0;
  for (int i = 0; i < k; ++i)
    sum += double{inputs.a[static_cast<std::size_t>(i) * m + row]} * inputs.b[column * k + i];
  return sum;
}

}  // namespace

GemmInputs exact_inputs(GemmShape shape) {
  // 16384 * 31 * 31 < 2^24.
  return generate_inputs(shape, [](std::uint32_t word) { return static_cast<float>(word % 63) - 31; });
}

GemmInputs full_mantissa_inputs(GemmShape shape) {
  // Of either sign, and from 0.5 up to 1.
  return generate_inputs(
      shape, [](std::uint32_t word) { return std::bit_cast<float>((word & 0x807fffffU) | 0x3f000000U); });
}

std::optional<std::string> check_exactly(const GemmInputs& inputs, std::span<const float> product) {
  const auto odd = std::ranges::find_if(product, [](float value) { return !(value == std::trunc(value)); });
  if (odd != product.end()) return fmt::format("a product of whole numbers holds {}", *odd);

  // Freivalds' test: C x = A (B x). All sums stay below 2^53, and so are exact.
  std::vector<double> weights(inputs.shape.n);
  for (std::size_t i = 0; i < weights.size(); ++i) weights[i] = 1 + kernels::Pattern{3}.word(i) % 1024;
  const auto expected = times_vector(inputs.a, times_vector(inputs.b, weights));
  const auto actual = times_vector(product, weights);
  const auto wrong = std::ranges::mismatch(actual, expected).in1;
  if (wrong == actual.end()) return std::nullopt;
  return fmt::format("row {} of a product of whole numbers is wrong", wrong - actual.begin());
}

std::optional<std::string> check_against_float64(const GemmInputs& inputs, std::span<const float> product,
                                                 const std::function<void()>& checkpoint) {
  constexpr double tolerance = 32 * 0x1p-24;
  constexpr int panel_columns = 256;
  const auto [m, n, k] = inputs.shape;
  const std::vector<double> a(inputs.a.begin(), inputs.a.end());
  const std::vector<double> lengths = row_lengths(inputs);
  std::vector<double> expected(static_cast<std::size_t>(m) * panel_columns);

  for (int first = 0; first < n; first += panel_columns) {
    checkpoint();
    const int columns = std::min(panel_columns, n - first);
    const auto panel = std::span(inputs.b).subspan(static_cast<std::size_t>(first) * k,
                                                   static_cast<std::size_t>(columns) * k);
    const std::vector<double> b(panel.begin(), panel.end());
    cblas_dgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, m, columns, k, 1, a.data(), m, b.data(), k, 0,
                expected.data(), m);

    for (std::size_t j = 0; j < static_cast<std::size_t>(columns); ++j) {
      const double column_length = cblas_dnrm2(k, &b[j * k], 1);
      for (std::size_t row = 0; row < lengths.size(); ++row) {
        const double actual = product[(first + j) * m + row];
        const double bound = tolerance * lengths[row] * column_length;
        if (std::abs(actual - expected[j * m + row]) <= bound) continue;
        // A second opinion, so that a fault in the host's BLAS is not held against the device.
        const double exact = one_element(inputs, row, first + j);
        if (std::abs(actual - exact) <= bound) continue;
        return fmt::format(
            "element ({}, {}) is {:.9g} where float64 gives {:.9g}, and rounding explains at most {:.2g}",
            row, first + j, actual, exact, bound);
      }
    }
  }
  return std::nullopt;
}

}  // namespace mndiag::workload
