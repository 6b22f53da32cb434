#include "zedm/mlp/scaling.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <tuple>

#include "infra/eigen.hpp"
#include "infra/sampling.hpp"
#include "stats/quantile.hpp"
#include "stats/recording/codes.hpp"

namespace itl::zedm {
namespace {

using simd::kLanes;
using simd::Vec;
using Row = Eigen::Map<const Eigen::ArrayXd>;

constexpr double kLinearLimit = 2.5;
constexpr Index kQuantileRows = 512;
constexpr Index kTailShare = 50;  // The bulk of a column leaves out one row in 50 at each end.
constexpr double kLeastSpread = 1e-300;
constexpr double kLeastRelativeSpread = 1e-15;
constexpr Index kMostBands = 16;
constexpr Index kLeastBandCells = 1 << 16;

Index bands_for(Index rows, Index columns) {
  return std::clamp<Index>(rows * columns / kLeastBandCells, 1, std::min(rows, kMostBands));
}

// Calls body(band, first, end) for bands of rows that depend on the table's size alone.
template <class Body>
void for_each_band(Index rows, Index columns, Context& context, Body body) {
  const Index bands = bands_for(rows, columns);
  context.parallel_for(bands, 2.0 * rows * columns, [&](Index band, int) {
    body(band, rows * band / bands, rows * (band + 1) / bands);
  });
}

// Halved, like everything that is subtracted here.
struct Limits {
  Eigen::ArrayXd low, middle, high;
};

// The columns' ranges, cut off one width of the bulk beyond the bulk.
Limits find_limits(const MatrixView& table, Context& context) {
  const Index cols = table.cols, bands = bands_for(table.rows, cols);
  Eigen::ArrayXXd lows(cols, bands), highs(cols, bands);
  for_each_band(table.rows, cols, context, [&](Index band, Index first, Index end) {
    Eigen::ArrayXd low = Row(table.data + first * table.row_stride, cols), high = low;
    for (Index i = first; i < end; ++i) {
      low = low.min(Row(table.data + i * table.row_stride, cols));
      high = high.max(Row(table.data + i * table.row_stride, cols));
    }
    lows.col(band) = low / 2;
    highs.col(band) = high / 2;
  });
  Limits limits{lows.rowwise().minCoeff(), Eigen::ArrayXd(cols), highs.rowwise().maxCoeff()};
  const Index count = std::min(table.rows, kQuantileRows);
  const Index tail = count < 8 ? 0 : std::max<Index>(1, count / kTailShare);
  for (Index c = 0; c < cols; ++c) {
    Vector sample = sample_of(table.rows, count, [&](Index i) { return table(i, c) / 2; });
    double low = stats::order_statistic(sample.data(), count, tail);
    double high = stats::order_statistic(sample.data(), count, count - 1 - tail);
    // A code for "missing" can be too common to pass for a tail.
    if (tail > 0 && low < high) {
      if (const auto near = stats::range_before_gap(sample, low, high)) std::tie(low, high) = *near;
    }
    limits.middle[c] = low + (high - low) / 2;
    if (high == low) continue;  // A sparse column's few other values are all that it has.
    limits.low[c] = std::max(limits.low[c], low - (high - low));
    limits.high[c] = std::min(limits.high[c], high + (high - low));
  }
  return limits;
}

}  // namespace

void measure_columns(const MatrixView& table, const double* weights, double* centres,
                     double* spreads, Context& context) {
  const Index cols = table.cols, bands = bands_for(table.rows, cols);
  const Limits limits = find_limits(table, context);
  const Eigen::ArrayXd unit = (limits.high - limits.low).max(kLeastSpread), factor = 1 / unit;
  Eigen::ArrayXXd sums(cols, bands), squares(cols, bands);
  for_each_band(table.rows, cols, context, [&](Index band, Index first, Index end) {
    Eigen::ArrayXd z(cols), sum = Eigen::ArrayXd::Zero(cols), square = sum;
    for (Index i = first; i < end; ++i) {
      const Row row(table.data + i * table.row_stride, cols);
      z = ((row * 0.5).max(limits.low).min(limits.high) - limits.middle) * factor;
      sum += weights[i] * z;
      square += weights[i] * z.square();
    }
    sums.col(band) = sum;
    squares.col(band) = square;
  });
  const double total = std::accumulate(weights, weights + table.rows, 0.0);
  for (Index c = 0; c < cols; ++c) {
    const double mean = sums.row(c).sum() / total;
    const double variance = std::max(0.0, squares.row(c).sum() / total - mean * mean);
    centres[c] = 2 * (limits.middle[c] + mean * unit[c]);
    spreads[c] = 2 * std::sqrt(variance) * unit[c];
    if (spreads[c] < kLeastRelativeSpread * std::abs(centres[c])) spreads[c] = 0;
  }
}

Scaling::Scaling(const double* centres, const double* spreads, Index columns)
    : half_centres_(round_up(columns, kMaxLanes)), factors_(half_centres_.size()) {
  for (Index c = 0; c < columns; ++c) {
    half_centres_[c] = centres[c] / 2;
    factors_[c] = spreads[c] > kLeastSpread ? 2 / spreads[c] : 0;
  }
}

bool Scaling::apply(double* rows, Index count, Index columns, Index stride) const {
  Vec zeros{};
  for (double* row = rows; row < rows + count * stride; row += stride) {
    for (Index c = 0; c < columns; c += kLanes) {
      const Vec x = simd::load_first(row + c, columns - c);
      zeros = (Vec)((simd::Bits)zeros | (simd::Bits)(x - x));
      if (factors_.empty()) continue;
      Vec z = (0.5 * x - simd::load(&half_centres_[c])) * simd::load(&factors_[c]);
      const Vec excess = simd::min(simd::abs(z) - kLinearLimit, simd::broadcast(1e300));
      if (simd::lanes_set(excess > 0.0)) {
        const Vec size = kLinearLimit + simd::log(1.0 + simd::max(excess, Vec{}));
        z = excess > 0.0 ? (z < 0.0 ? -size : size) : z;
      }
      simd::store_first(row + c, z, columns - c);
    }
  }
  return simd::sum(zeros) == 0;
}

void Scaling::apply_to_table(double* table, Index rows, Index columns, Context& context) const {
  for_each_band(rows, columns, context, [&](Index, Index first, Index end) {
    apply(table + first * columns, end - first, columns, columns);
  });
}

}  // namespace itl::zedm
