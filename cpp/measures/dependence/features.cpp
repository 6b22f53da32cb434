#include "measures/dependence/features.hpp"

#include "infra/simd.hpp"

namespace itl::measures {
namespace {

// P_k's mean between the two ends is the divided difference of (P_{k+1} - P_{k-1}) / (2k + 1).
// Bonnet's recursion gives such differences directly, with no cancellation in a narrow interval.
void legendre_means(const Columns& ends, Index degrees, Columns& means) {
  const Index rows = ends.rows();
  // P_k at the low end, and its divided difference, for odd and even k.
  Columns values(rows, 2, 1.0), slopes(rows, 2, 0.0);
  std::copy_n(ends.col(0), rows, values.col(1));
  std::fill_n(slopes.col(1), rows, 1.0);
  for (Index k = 1; k <= degrees; ++k) {
    const double order = k, odd = 2 * order + 1, inverse = 1 / (order + 1);
    const double *low = ends.col(0), *high = ends.col(1);
    const double *value = values.col(k % 2), *slope = slopes.col(k % 2);
    double *other_value = values.col(1 - k % 2), *other_slope = slopes.col(1 - k % 2);
    double* out = means.col(k - 1);
    for (Index i = 0; i < rows; i += simd::kLanes) {
      using simd::load;
      const simd::Vec here = load(value + i), before = load(other_slope + i);
      const simd::Vec mean = (load(high + i) * load(slope + i) + here - before) * inverse;
      simd::store(out + i, mean);
      simd::store(other_slope + i, before + odd * mean);
      simd::store(other_value + i,
                  (odd * load(low + i) * here - order * load(other_value + i)) * inverse);
    }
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
  // A part of a table may lack its last levels.
  for (Index c = 0; c < length(columns_); ++c) {
    below_[c].resize(std::max(length(below_[c]), degrees_[c] + 1), static_cast<Rank>(rows()));
  }
}

// One column for each degree from 1, and then the normal scores.
Columns Features::basis(Index c, const std::vector<Index>& picked) const {
  const std::vector<Rank>& below = below_[c];
  const Index count = length(picked), degrees = degrees_[c];
  const double n = rows(), step = 2 / n;
  Columns values(count, degrees + 1), ends(count, 2);
  for (Index i = 0; i < count; ++i) {
    const Rank rank = columns_[c].ranks[picked[i]];
    ends(i, 0) = below[rank] * step - 1, ends(i, 1) = below[rank + 1] * step - 1;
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
  legendre_means(ends, degrees, values);
  return values;
}

Columns Features::at(const std::vector<Index>& picked) const {
  const Index count = length(picked);
  std::vector<Columns> bases;
  for (Index c = 0; c < length(columns_); ++c) bases.push_back(basis(c, picked));
  Columns values(count, size());
  for (Index f = 0; f < size(); ++f) {
    std::array<const double*, kMostFactors> factors;
    Index used = 0;
    for (const auto& [c, degree] : features_[f]) {
      if (degree) factors[used++] = bases[c].col(degree == kNormalScore ? degrees_[c] : degree - 1);
    }
    for (Index i = 0; i < count; i += simd::kLanes) {
      simd::Vec product = simd::broadcast(1);
      for (Index k = 0; k < used; ++k) product *= simd::load(factors[k] + i);
      simd::store(values.col(f) + i, product);
    }
  }
  return values;
}

}  // namespace itl::measures
