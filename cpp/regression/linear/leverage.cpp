#include "regression/linear/leverage.hpp"

#include <cmath>

#include "stats/decompositions.hpp"
#include "stats/quantile.hpp"
#include "stats/scale.hpp"
#include "stats/special_functions.hpp"

namespace itl::regression::linear {
namespace {

// In robust deviations, where a value starts to be far and where it is wholly so. Centrality falls
// from the first, and ends twice as far out.
constexpr double kNear = 2.5, kFar = 6;
constexpr double kFarthest = 1e4;    // Standardised values stop here, to keep the others' digits.
constexpr double kTiedShare = 0.25;  // A column with more at its median is no measurement.
constexpr double kCoveredShare = 0.75, kRidge = 1e-3;  // Of the covariance.
constexpr int kConcentrationSteps = 3, kPowerSteps = 6;
constexpr double kGroupCaution = 2.5;  // Standard errors by which a group's median is lowered.

double farness(double distance) {
  return std::clamp((distance - kNear) / (kFar - kNear), 0.0, 1.0);
}

Columns centred(Columns x, const Vector& mean) {
  for (Index c = 0; c < x.cols(); ++c) {
    for (Index i = 0; i < x.rows(); ++i) x(i, c) -= mean[c];
  }
  return x;
}

// Sets the mean and a root of the inverse covariance, and returns the rows whitened by them.
Columns whitened(const Columns& z, const Vector& weights, Vector& mean, Columns& root,
                 Context& context) {
  const Vector shares = scaled(weights, 1 / total(weights));
  mean = transposed_times(z, shares, context);
  const Columns offsets = centred(z, mean);
  Columns covariance = gram(offsets, shares, context);
  for (Index c = 0; c < z.cols(); ++c) covariance(c, c) += kRidge;
  root = stats::Cholesky(covariance).inverse_transposed();
  return times(offsets, root, context);
}

// The axis of centred rows' greatest second moment or, if `skewed`, third one, by power iteration.
Vector leading_axis(const Columns& x, const Vector& weights, bool skewed, Context& context) {
  Vector axis, scores = squared_norms(x);
  for (int step = 0; step < kPowerSteps; ++step) {
    axis = transposed_times(x, product(scores, weights), context);
    axis = scaled(axis, 1 / (largest_magnitude(axis) + kTie * total(weights)));
    scores = times(x, axis, context);
    if (skewed) scores = product(scores, scores);
  }
  return axis;
}

}  // namespace

Bulk::Bulk(const Rows& rows, Index inputs, Context& context) {
  const Index n = rows.x.rows();
  const double mass = total(rows.counts);
  const bool is_even = largest_magnitude(rows.counts) * n <= mass * (1 + 1e-9);
  const Vector uneven = is_even ? Vector() : rows.counts;
  for (Index c = 0; c < inputs; ++c) {
    const Vector values(rows.x.col(c), rows.x.col(c) + n);
    medians_.push_back(stats::median(values, uneven));
    const double spread = stats::robust_deviation(values, uneven, medians_[c]);
    spreads_.push_back(std::clamp(spread, 1e-300, 1e300));
    double tied = 0;
    for (Index i = 0; i < n; ++i) tied += rows.counts[i] * (values[i] == medians_[c]);
    (exceeds(tied, kTiedShare * mass) ? tied_ : continuous_).push_back(c);
  }
  const Index d = length(continuous_);
  if (d < 2 || kCoveredShare * mass < 2 * d) return;

  const Columns z = standardised(rows.x);
  const Columns white = whitened(z, rows.counts, mean_, root_, context);
  for (const Vector& axis :
       {leading_axis(centred(z, mean_), rows.counts, false, context),
        times(root_, leading_axis(white, rows.counts, true, context), context)}) {
    const Vector along = times(z, axis, context);
    const double median = stats::median(along, uneven);
    const double spread = std::max(stats::robust_deviation(along, uneven, median), kRidge);
    axes_.emplace_back(scaled(axis, 1 / spread), median / spread);
  }

  Vector squares = squared_norms(z);
  for (int step = 0; step < kConcentrationSteps; ++step) {
    const double limit = stats::weighted_quantile(squares, rows.counts, kCoveredShare);
    Vector shares = rows.counts;
    for (Index i = 0; i < n; ++i) shares[i] *= !exceeds(squares[i], limit);
    squares = squared_norms(whitened(z, shares, mean_, root_, context));
  }
  // On normal rows, the distance then exceeds kNear as often as one column's does.
  const double share = 2 * stats::normal_cdf(kNear) - 1;
  const double usual = std::max(stats::median(squares, uneven), kRidge) *
                       stats::chi_square_quantile(share, d) / stats::chi_square_quantile(0.5, d);
  for (Index k = 0; k < d; ++k) {
    for (Index c = 0; c < d; ++c) root_(c, k) *= kNear / std::sqrt(usual);
  }
}

Columns Bulk::standardised(const Columns& x) const {
  Columns z(x.rows(), length(continuous_));
  for (Index k = 0; k < z.cols(); ++k) {
    const Index c = continuous_[k];
    const double median = medians_[c], inverse = 1 / spreads_[c];
    for (Index i = 0; i < x.rows(); ++i) {
      z(i, k) = std::clamp((x(i, c) - median) * inverse, -kFarthest, kFarthest);
    }
  }
  return z;
}

Leverage Bulk::leverage_of(const Columns& x, Context& context) const {
  const Index n = x.rows(), d = length(medians_);
  const auto distance = [&](Index i, Index c) {
    return std::abs(x(i, c) - medians_[c]) / spreads_[c];
  };
  Vector farthest(n), joint(n);
  for (Index c = 0; c < d; ++c) {
    for (Index i = 0; i < n; ++i) farthest[i] = std::max(farthest[i], distance(i, c));
  }
  if (root_.cols() > 0) {
    Columns z = standardised(x);
    for (const auto& [axis, median] : axes_) {
      const Vector along = times(z, axis, context);
      for (Index i = 0; i < n; ++i) joint[i] = std::max(joint[i], std::abs(along[i] - median));
    }
    const Vector squares = squared_norms(times(centred(std::move(z), mean_), root_, context));
    for (Index i = 0; i < n; ++i) joint[i] = std::max(joint[i], std::sqrt(squares[i]));
  }

  Leverage found{{}, {}, d + 1, Vector(n)};
  for (Index i = 0; i < n; ++i) {
    const double own = farness(farthest[i]);
    FarRow row{i, d, farness(joint[i]), length(found.cells), length(found.cells)};
    if (own > 0) {
      row.farness = own;
      for (Index c = 0; c < d; ++c) {
        const double share = std::min(2 * farness(distance(i, c)) / own, 1.0);
        if (share > 0) found.cells.push_back({c, x(i, c) - medians_[c], spreads_[c], share});
        if (row.group == d && !exceeds(farthest[i], distance(i, c))) row.group = c;
      }
      row.end = length(found.cells);
    }
    if (row.farness > 0) found.rows.push_back(row);
    farthest[i] = std::min(std::max(farthest[i], joint[i]), kLargestResidual);
  }
  const double edge = std::max(kNear, stats::median(farthest));
  for (Index i = 0; i < n; ++i) {
    found.centrality[i] = std::pow(std::clamp(2 - farthest[i] / edge, 0.0, 1.0), 2);
  }
  return found;
}

double Bulk::noisiest_group(const Rows& rows, const Vector& residuals) const {
  Vector sizes = residuals, unmarked = rows.counts;
  for (double& size : sizes) size = std::abs(size);
  double largest = 0;
  const auto add = [&](const Vector& members) {
    const double share = 0.5 - 0.5 * kGroupCaution / std::sqrt(total(members));
    if (share > 0) largest = std::max(largest, stats::weighted_quantile(sizes, members, share));
  };
  for (const Index c : tied_) {
    Vector marked = rows.counts;
    for (Index i = 0; i < length(marked); ++i) {
      (rows.x(i, c) == medians_[c] ? marked : unmarked)[i] = 0;
    }
    add(marked);
  }
  if (!tied_.empty()) add(unmarked);
  return largest / stats::normal_quantile(0.75, 0.25);
}

}  // namespace itl::regression::linear
