// Kernel values from inner products, -|y - x|² = 2 y·x - |y|² - |x|², which halves the arithmetic
// of wide data. It cancels for close points far from the centre, so it serves near targets only.
//
// Pairs so near the centre that float32 keeps them within `rtol` are worked in that. Their kernel
// values leave as doubles, so weights, factors and sums lose nothing.
#pragma once

#include <vector>

#include "engine/pair_loop.hpp"

namespace itl::engine {

class InnerProducts {
 public:
  static constexpr int kVectors = simd::kRegisters == 32 ? 4 : 2;  // Of sources, held at once.
  // Sources are packed in panels of this many, and a tile must start where a panel does.
  static constexpr Index kPanel = kVectors * simd::kLanes;

  // kGroup targets, centred and scaled: [each axis, then |y|²][target]
  struct Group {
    Buffer<double> doubles;
    Buffer<float> singles;
    double radius = 0;  // The largest |y|.
  };

  InnerProducts(const Columns& sources, const double* scales, double rtol);

  // Packs the targets from `first` on.
  void pack(const Columns& targets, Index first, Group& group) const;
  static bool serves(const Group& group);

  // Fills loop.kernel() for those targets and the sources from `begin` to `end`.
  void compute(const Group& group, Index begin, Index end, PairLoop& loop) const;

 private:
  Index dims_;
  std::vector<double> centre_;
  std::vector<double> scales_;
  Buffer<double> panels_;  // [panel][each axis, then -|x|²][source]
  Buffer<float> singles_;  // The same, or empty.
  // For each panel, the largest |y| that may meet it and the next one in single precision.
  std::vector<double> allowed_;
};

}  // namespace itl::engine
