#include "engine/exact/framed_rows.hpp"

#include <cmath>

namespace itl::engine {
namespace {

// A row this far out meets no near one. Holding it there keeps fourth powers finite in float32.
constexpr double kFarOut = 1e6;
// Lighter weights would take a product with the least kernel value below the range of float32.
constexpr double kLightestSingle = 0x1p-30;
// The pairs that are too deep in the kernel's tail to be bounded add up to this share of `rtol`.
constexpr double kTailShare = 1.0 / 16;

template <class Scalar>
constexpr double kUnitRoundoff = std::numeric_limits<Scalar>::epsilon() / 2;

// What is left of `rtol` for the exponents, after the powers, the additions and the tail.
template <class Scalar>
double budget_of(double rtol) {
  const double powers = FramedRows<Scalar>::kSingle ? simd::kSingleExp2Error : 2e-14;
  const double additions = (kGroupsPerSum + 12) * kUnitRoundoff<Scalar>;
  return std::log1p(std::min(rtol, 0.01) * (1 - 2 * kTailShare)) - powers - additions;
}

std::pair<double, double> range_of_nonzero(const double* weights, Index count) {
  double least = kInfinity, largest = 0;
  for (Index i = 0; i < count; ++i) {
    const double size = std::abs(weights[i]);
    least = std::min(least, size > 0 ? size : kInfinity);
    largest = std::max(largest, size);
  }
  return {least, largest};
}

}  // namespace

template <class Scalar>
bool FramedRows<Scalar>::may_serve(const Side& sources, double rtol) {
  if (budget_of<Scalar>(rtol) <= 0) return false;
  for (Index c = 0; kSingle && c < sources.weights.cols(); ++c) {
    const auto [least, largest] = range_of_nonzero(sources.weights.col(c), sources.rows());
    // The second limit keeps the unit of the sums within float64.
    if (least < kLightestSingle * largest || least < 1e-250) return false;
  }
  return true;
}

template <class Scalar>
FramedRows<Scalar>::FramedRows(const Side& side, const Vector& centre, const Vector& widths,
                               Context& context)
    : dims_(side.points.cols()),
      padded_(round_up(side.rows(), kPanel)),
      panels_(padded_ * (dims_ + 1)),
      weights_(padded_ * side.weight_columns(), Scalar{1}),
      squares_(padded_) {
  const Index n = side.rows();
  const simd::Vec far = simd::broadcast(kFarOut);
  context.parallel_for(padded_ / kPanel, 2.0 * n * dims_, [&](Index panel, int) {
    const Index first = panel * kPanel;
    Scalar* place = panels_.data() + panel * panel_size();
    double squares[kPanel] = {}, line[kPanel];
    for (Index a = 0; a < dims_; ++a, place += kPanel) {
      const double scale = kFrameUnit / widths[a];
      for (Index k = 0; k < kPanel; k += simd::kLanes) {
        const simd::Vec x = simd::load(side.points.col(a) + std::min(first + k, n));
        const simd::Vec held = simd::min(simd::max((x - centre[a]) * scale, -far), far);
        simd::store(line + k, held);
        simd::store(squares + k, simd::load(squares + k) + held * held);
      }
      std::copy_n(line, kPanel, place);
    }
    for (Index k = 0; k < kPanel; ++k) place[k] = first + k < n ? -squares[k] / 2 : -1e30;
    std::copy_n(squares, kPanel, &squares_[first]);
  });
  squares_.resize(n);
  largest_square_ = largest_magnitude(squares_);

  if (side.weights.cols() == 0) weight_units_ = {1}, weight_totals_ = {static_cast<double>(n)};
  for (Index c = 0; c < side.weights.cols(); ++c) {
    const double* weights = side.weights.col(c);
    const double largest = kSingle ? range_of_nonzero(weights, n).second : 0;
    const double unit = largest > 0 ? largest : 1;
    double total = 0;
    for (Index i = 0; i < n; ++i) {
      weights_[c * padded_ + i] = weights[i] / unit;
      total += std::abs(weights[i]);
    }
    weight_units_.push_back(unit);
    weight_totals_.push_back(total);
  }
}

// Each addition within a sum of axes rounds at most |y| |x|, as do the two factors of the products.
// Each addition of such a sum rounds at most (|y|² + |x|² + |y - x|²) / 2, as do the two norms.
template <class Scalar>
double FramedRows<Scalar>::kernel_error(double square, double depth) const {
  if (square >= kFarOut * kFarOut / 4) return kInfinity;
  const double y = std::sqrt(square), gap = std::sqrt(2 * depth);
  const double x = std::min(y + gap, std::sqrt(largest_square_));
  const double within = (std::min(dims_, kAxesPerSum) + 2) * y * x;
  const double largest = std::min(square + x * x + gap * gap, (y + x) * (y + x)) / 2;
  return kLn2 * kUnitRoundoff<Scalar> * (within + (ceil_div(dims_, kAxesPerSum) + 2) * largest);
}

template <class Scalar>
Buffer<Index> FramedRows<Scalar>::doubtful(const FramedRows& targets, const Columns* sums,
                                           const Query& query, double rtol) const {
  // Float64 flushes at the same depth whoever sums it, and the engine looks after that.
  constexpr double kDeepest = kSingle ? -simd::kLowestSingleExponent : 1021;
  const double budget = budget_of<Scalar>(rtol), tail = kTailShare * std::min(rtol, 0.01);
  Buffer<Index> rows;
  const double widest = std::sqrt(targets.largest_square_) + std::sqrt(largest_square_);
  const bool none_flushed = !kSingle || widest * widest / 2 < kDeepest - 1;
  if (none_flushed && kernel_error(targets.largest_square_, kDeepest) <= budget) return rows;
  for (Index i = 0; i < length(targets.squares_); ++i) {
    double share = sums ? 1 : 1.0 / length(squares_);  // Of all the weight, in the target's sum.
    for (Index c = 0; sums && c < length(weight_totals_); ++c) {
      const double size = std::abs((*sums)(i, c * length(query.terms)));
      if (weight_totals_[c] > 0)
        share = std::min(std::max(size, query.floor) / weight_totals_[c], share);
    }
    const double depth = -std::log2(tail * share);
    const bool in_range = none_flushed || depth < kDeepest - 1;
    if (!(in_range && kernel_error(targets.squares_[i], std::min(kDeepest, depth)) <= budget)) {
      rows.push_back(i);
    }
  }
  return rows;
}

template class FramedRows<float>;
template class FramedRows<double>;

}  // namespace itl::engine
