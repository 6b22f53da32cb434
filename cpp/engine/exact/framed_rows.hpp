// Rows centred and scaled so that the kernel of y and x is 2^(y·x - |y|² / 2 - |x|² / 2).
//
// Inner products halve the arithmetic of wide data, and suit single precision. But they cancel for
// close rows far from the centre, so each sum is checked against a bound on its rounding.
#pragma once

#include <type_traits>

#include "engine/exact/job.hpp"
#include "infra/simd_single.hpp"
#include "infra/vectors.hpp"

namespace itl::engine {

inline constexpr double kFrameUnit = 1.2011224087864498;  // sqrt(log2(e))

// This many axes, or groups of targets, are summed apart from the rest, so rounding grows slowly.
inline constexpr Index kAxesPerSum = 32, kGroupsPerSum = 32;
inline constexpr int kPanelVectors = simd::kLanes == 2 ? 2 : 3;
inline constexpr Index kTilePanels = 36 / kPanelVectors;

template <class Scalar>
class FramedRows {
 public:
  static constexpr bool kSingle = std::is_same_v<Scalar, float>;
  static constexpr Index kWide = sizeof(simd::Vec) / sizeof(Scalar);
  static constexpr Index kPanel = kPanelVectors * kWide;  // Rows that are stored together.

  // Whether any sum over these weights could be within `rtol`.
  static bool may_serve(const Side& sources, double rtol);

  FramedRows(const Side& side, const Vector& centre, const Vector& widths, Context& context);

  // The row's value on each axis, and then -|x|² / 2, are kPanel apart. The rows that fill the last
  // panel have a kernel value of 0 with every other.
  const Scalar* row(Index i) const {
    return panels_.data() + i / kPanel * panel_size() + i % kPanel;
  }
  Index panel_size() const { return kPanel * (dims_ + 1); }

  // In the unit that `weight_unit` gives.
  const Scalar* weights(Index column) const { return weights_.data() + column * padded_; }
  double weight_unit(Index column) const { return weight_units_[column]; }

  // The targets whose plain sums over these rows may be off by more than `rtol`. Without `sums`,
  // those for which that is so even if they have a close neighbour.
  Buffer<Index> doubtful(const FramedRows& targets, const Columns* sums, const Query& query,
                         double rtol) const;

 private:
  // The relative error that rounding can give the kernel of a target with |y|² = `square`, for the
  // sources whose exponent is at least -`depth`.
  double kernel_error(double square, double depth) const;

  Index dims_, padded_;
  Buffer<Scalar> panels_, weights_;
  Vector squares_;  // |x|²
  double largest_square_;
  Vector weight_units_, weight_totals_;
};

}  // namespace itl::engine
