#include "measures/dependence/neighbours.hpp"

#include <array>
#include <cmath>
#include <optional>

#include "engine/tree/tree.hpp"
#include "infra/simd.hpp"
#include "measures/dependence/gains.hpp"

namespace itl::measures {
namespace {

// Few neighbours have the least bias, and many the least variance.
constexpr std::array<int, 4> kNeighbours = {2, 3, 5, 8};
constexpr int kSizes = kNeighbours.size();
constexpr Index kLeafRows = 96, kTaskRows = 128;

// Distances to a row's nearest points, ascending, from the row itself.
using Nearest = std::array<double, kNeighbours.back() + 1>;
// For each neighbourhood, its radius and then the next number above that. The last takes in all
// points with the row's levels.
constexpr int kLimits = 2 * kSizes + 1;
using Limits = std::array<double, kLimits>;
using Counts = std::array<Rank, kLimits>;

// Some adjacent columns of the points, in which distance is the largest difference.
class Space {
 public:
  Space(const MatrixView& points, Index first, Index columns, Context& context)
      : first_(first),
        points_(MatrixView{points.data + first * points.col_stride, points.rows, columns,
                           points.row_stride, points.col_stride}),
        tree_(points_, false, Columns(), Vector(columns, 1.0), kLeafRows, context) {}
  Space(const Space&) = delete;

  const Columns& points() const { return tree_.points(); }

  void find(const double* row, Nearest& nearest, Index node = 0) const {
    if (tree_.is_leaf(node)) {
      return for_distances(row, node, [&](simd::Vec distances) {
        for (unsigned lanes = simd::lanes_set(distances < nearest.back()); lanes;
             lanes &= lanes - 1) {
          double carried = distances[__builtin_ctz(lanes)];
          for (double& kept : nearest) {
            const double larger = std::max(kept, carried);
            kept = std::min(kept, carried), carried = larger;
          }
        }
      });
    }
    const double gaps[2] = {reach(row, 2 * node + 1).first, reach(row, 2 * node + 2).first};
    const bool right_first = gaps[1] < gaps[0];
    for (const bool right : {right_first, !right_first}) {
      if (gaps[right] < nearest.back()) find(row, nearest, 2 * node + 1 + right);
    }
  }

  // Adds the points that are closer than each limit. Bit k of `open` says that limit k is in play.
  void count(const double* row, const Limits& limits, Counts& counts, Index node = 0,
             unsigned open = ~0u) const {
    const auto [least, most] = reach(row, node);
    unsigned cutting = 0;
    for (int k = 0; k < kLimits; ++k) {
      const bool in_play = open >> k & 1;
      counts[k] += in_play && most < limits[k] ? tree_.end(node) - tree_.begin(node) : 0;
      cutting |= unsigned{in_play && least < limits[k] && limits[k] <= most} << k;
    }
    if (!cutting) return;
    if (!tree_.is_leaf(node)) {
      for (const Index child : {1, 2}) count(row, limits, counts, 2 * node + child, cutting);
      return;
    }
    simd::Vec inside[kLimits] = {};
    for_distances(row, node, [&](simd::Vec distances) {
      for (int k = 0; k < kLimits; ++k) {
        inside[k] = distances < limits[k] ? inside[k] + 1 : inside[k];
      }
    });
    for (; cutting; cutting &= cutting - 1) {
      const int k = __builtin_ctz(cutting);
      counts[k] += static_cast<Rank>(simd::sum(inside[k]));
    }
  }

 private:
  // The least and the greatest distance to a node's box.
  std::pair<double, double> reach(const double* row, Index node) const {
    double least = 0, most = 0;
    for (Index a = 0; a < points_.cols(); ++a) {
      const double above = row[first_ + a] - tree_.lower(node)[a];
      const double below = tree_.upper(node)[a] - row[first_ + a];
      least = std::max(least, -std::min(above, below));
      most = std::max(most, std::max(above, below));
    }
    return {least, most};
  }

  template <class Use>
  ITL_INLINE void for_distances(const double* row, Index leaf, Use use) const {
    const Columns& sorted = points();
    for (Index i = tree_.begin(leaf), end = tree_.end(leaf); i < end; i += simd::kLanes) {
      simd::Vec distances = simd::first_lanes(end - i) ? simd::Vec{} : simd::broadcast(kInfinity);
      for (Index a = 0; a < sorted.cols(); ++a) {
        distances =
            simd::max(distances, simd::abs(simd::load(sorted.col(a) + i) - row[first_ + a]));
      }
      use(distances);
    }
  }

  Index first_;
  Columns points_;
  engine::Tree tree_;
};

Limits limits_around(const double* row, const Space& joint) {
  Nearest nearest;
  nearest.fill(kApart / 2);
  joint.find(row, nearest);
  Limits limits;
  for (int k = 0; k < kSizes; ++k) {
    limits[2 * k] = nearest[kNeighbours[k]];
    limits[2 * k + 1] = std::nextafter(limits[2 * k], kInfinity);
  }
  limits.back() = kApart / 2;
  return limits;
}

Gain log_counts(const Counts& counts, const Gains& gains) {
  Gain sum = 0;
  for (int k = 0; k < kSizes; ++k) {
    // A lone point on the boundary is the one that set the radius, and so does not count.
    const Rank inside = counts[2 * k], within = counts[2 * k + 1];
    sum += gains.harmonic(inside > 0 && within == inside + 1 ? inside : within);
  }
  return sum;
}

}  // namespace

NeighbourEstimate neighbour_information(const MatrixView& points, Index x_columns, Index y_columns,
                                        Context& context) {
  const Index n = points.rows, d = points.cols, given = d - x_columns - y_columns;
  const Space joint(points, 0, d, context), with_x(points, 0, d - y_columns, context),
      with_y(points, x_columns, d - x_columns, context);
  std::optional<Space> shared;
  if (given > 0) shared.emplace(points, x_columns, given, context);

  const Gains gains(n);
  std::atomic<Gain> sum{0}, untied{0};
  context.parallel_for(ceil_div(n, kTaskRows), 3000.0 * n * d, [&](Index task, int) {
    Vector row(d);
    Gain own_sum = 0, own_untied = 0;
    for (Index i = task * kTaskRows; i < std::min(n, (task + 1) * kTaskRows); ++i) {
      if (i % 16 == 0) context.checkpoint();
      for (Index a = 0; a < d; ++a) row[a] = joint.points()(i, a);
      const Limits limits = limits_around(row.data(), joint);
      Counts of_all{}, of_x{}, of_y{}, of_given{};
      joint.count(row.data(), limits, of_all);
      with_x.count(row.data(), limits, of_x);
      with_y.count(row.data(), limits, of_y);
      shared ? shared->count(row.data(), limits, of_given) : of_given.fill(n);
      own_sum += log_counts(of_all, gains) + log_counts(of_given, gains) - log_counts(of_x, gains) -
                 log_counts(of_y, gains);
      // Rare combinations of levels run out of neighbours, which would pass for dependence.
      own_sum -= kSizes * gains.chance(of_x.back(), of_y.back(), of_given.back());
      own_untied += limits[0] > 0;
    }
    sum += own_sum, untied += own_untied;
  });
  return {sum * kGainUnit / (kSizes * n), static_cast<double>(untied) / n};
}

}  // namespace itl::measures
