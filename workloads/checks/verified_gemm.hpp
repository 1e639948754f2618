#pragma once

#include "workloads/checks/gemm_reference.hpp"
#include "workloads/checks/pattern_check.hpp"

namespace mndiag::workload {

// A product of one shape that can be repeated and checked without the host.
class VerifiedGemm {
 public:
  // Makes the reference product on `lane`, which must be idle, and has the host check it. Throws WrongData.
  VerifiedGemm(Rank& rank, Lane& lane, GemmShape shape);

  [[nodiscard]] GemmShape shape() const { return shape_; }

  // One product on the same lane, and one check in `tally`.
  void enqueue(const BatchTally& tally);
  // Throws WrongData unless the batch ran `products` products, all equal to the reference.
  static void require_identical(const BatchTally& tally, std::size_t slot, std::uint64_t products);

 private:
  std::span<const float> first_product(const GemmInputs& inputs, Region staging,
                                       const std::function<void()>& enqueue_product);
  void multiply();
  void compare(const BatchTally& tally);

  Lane& lane_;
  GemmShape shape_;
  unsigned blocks_;
  Buffer a_;
  Buffer b_;
  Buffer product_;
  Buffer reference_;
};

}  // namespace mndiag::workload
