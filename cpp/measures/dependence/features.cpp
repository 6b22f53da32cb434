#include "measures/dependence/features.hpp"

#include "infra/simd.hpp"

namespace itl::measures {
namespace {

// P_k's mean from `low` to `high` is the divided difference of (P_{k+1} - P_{k-1}) / (2k + 1).
// Bonnet's recursion gives such differences directly, with no cancellation in a narrow interval.
void legendre_means(simd::Vec low, simd::Vec high, Index row, Index degrees, Columns& means) {
  simd::Vec value = low, value_before = simd::broadcast(1), slope = value_before, slope_before = {};
  for (Index k = 1; k <= degrees; ++k) {
    const double order = k, inverse = 1 / (order + 1);
    const simd::Vec mean = (high * slope + value - slope_before) * inverse;
    simd::store(means.col(k - 1) + row, mean);
    slope_before += (2 * order + 1) * mean;
    value_before = ((2 * order + 1) * low * value - order * value_before) * inverse;
    std::swap(slope, slope_before), std::swap(value, value_before);
  }
}

}  // namespace

Features::Features(std::vector<RankedColumn> columns, std::vector<Feature> features)
    : columns_(std::move(columns)), features_(std::move(features)), degrees_(columns_.size(), 0) {
  for (const RankedColumn& column : columns_) below_.push_back(rows_below(column));
  for (const Feature& feature : features_) {
    for (const auto& [column, degree] : feature) {
      degrees_[column] = std::max(degrees_[column], degree);
      if (degree == kNormalScore && !normal_) normal_.emplace(rows());
    }
  }
}

// One column for each degree from 1, and then the normal scores.
Columns Features::basis(Index c, const std::vector<Index>& picked) const {
  const std::vector<Rank>& below = below_[c];
  const Index count = length(picked), degrees = degrees_[c];
  const double n = rows();
  Columns values(count, degrees + 1), ends(count, 2);
  for (Index i = 0; i < count; ++i) {
    const Rank rank = columns_[c].ranks[picked[i]];
    ends(i, 0) = (2.0 * below[rank] - n) / n, ends(i, 1) = (2.0 * below[rank + 1] - n) / n;
    if (normal_) values(i, degrees) = normal_->over(below[rank], below[rank + 1]);
  }
  if (columns_[c].is_discrete) {
    for (Index level = 0; level < degrees; ++level) {
      const double share = (below[level + 1] - below[level]) / n;
      for (Index i = 0; i < count; ++i) {
        values(i, level) = (columns_[c].ranks[picked[i]] == level) - share;
      }
    }
    return values;
  }
  for (Index i = 0; i < count; i += simd::kLanes) {
    legendre_means(simd::load(ends.col(0) + i), simd::load(ends.col(1) + i), i, degrees, values);
  }
  return values;
}

Columns Features::at(Index first, Index count, double step) const {
  std::vector<Index> picked(count);
  for (Index i = 0; i < count; ++i) picked[i] = first + static_cast<Index>(i * step);
  std::vector<Columns> bases;
  for (Index c = 0; c < length(columns_); ++c) bases.push_back(basis(c, picked));
  Columns values(count, size(), 1.0);
  for (Index f = 0; f < size(); ++f) {
    for (const auto& [c, degree] : features_[f]) {
      if (degree == 0) continue;
      const double* factor = bases[c].col(degree == kNormalScore ? degrees_[c] : degree - 1);
      double* product = values.col(f);
      for (Index i = 0; i < count; ++i) product[i] *= factor[i];
    }
  }
  return values;
}

}  // namespace itl::measures
