// Kernel values from inner products, -|y - x|² = 2 y·x - |y|² - |x|², which halves the arithmetic
// of wide data. It cancels for close points far from the centre, so it serves near targets only.
#pragma once

#include <vector>

#include "engine/pair_loop.hpp"

namespace itl::engine {

class InnerProducts {
 public:
  // Sources are packed in panels of this many, and a tile must start where a panel does.
  static constexpr Index kPanel = (simd::kRegisters == 32 ? 4 : 2) * simd::kLanes;

  InnerProducts(const Columns& sources, const double* scales);

  // Doubles that `pack_targets` writes.
  Index packed_size() const { return (dims_ + 1) * kGroup; }

  // Centres and scales kGroup targets from `first` on. False if one of them is too far out.
  bool pack_targets(const Columns& targets, Index first, double* packed) const;

  // Fills loop.kernel() for those targets and the sources from `begin` to `end`.
  void compute(const double* packed, Index begin, Index end, PairLoop& loop) const;

 private:
  Index dims_;
  std::vector<double> centre_;
  std::vector<double> scales_;
  Buffer<double> panels_;  // [panel][each axis, then -|x|²][source]
};

}  // namespace itl::engine
