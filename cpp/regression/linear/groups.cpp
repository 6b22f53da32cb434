#include "regression/linear/groups.hpp"

#include <cmath>

#include "stats/quantile.hpp"

namespace itl::regression {
namespace {

// A small group may hold many outliers by chance. So its median distance counts for at most
// kMostRatio times the distance whose rank is kDoubt standard errors lower.
constexpr double kDoubt = 1.4, kMostRatio = 3;

double typical_distance(Vector distances) {
  const Index count = length(distances);
  const double rank = (count - kDoubt * std::sqrt(count)) / 2 - 1;
  if (rank < 0) return 0;
  const double lower = stats::order_statistic(distances.data(), count, static_cast<Index>(rank));
  return std::min(stats::median(std::move(distances)), kMostRatio * lower);
}

// The rows are in the order of their targets.
Vector distances_off_the_tie(const WeightedRows& rows, const Vector& residuals) {
  double tie = 0, most = 0, run = 0;
  for (Index i = 0; i < rows.count(); ++i) {
    run = (i > 0 && rows.y[i] == rows.y[i - 1] ? run : 0) + rows.weights[i];
    if (run > most) most = run, tie = rows.y[i];
  }
  Vector distances;
  for (Index i = 0; most > kTiedShare * rows.count() && i < rows.count(); ++i) {
    if (rows.y[i] != tie) distances.push_back(std::abs(residuals[i]));
  }
  return distances;
}

// The rows that differ from a standardised column's centre, if they all have one value.
std::vector<Index> flagged_rows(const double* column, Index count) {
  std::vector<Index> marked;
  for (Index i = 0; i < count; ++i) {
    if (column[i] == 0) continue;
    if (!marked.empty() && column[i] != column[marked[0]]) return {};
    marked.push_back(i);
  }
  return marked;
}

}  // namespace

std::vector<std::vector<Index>> flagged_groups(const Columns& inputs, Index columns) {
  std::vector<std::vector<Index>> groups;
  std::vector<bool> marked(inputs.rows());
  for (Index c = 0; c < columns; ++c) {
    std::vector<Index> group = flagged_rows(inputs.col(c), inputs.rows());
    for (const Index i : group) marked[i] = true;
    if (!group.empty()) groups.push_back(std::move(group));
  }
  if (groups.empty()) return groups;
  groups.emplace_back();
  for (Index i = 0; i < inputs.rows(); ++i) {
    if (!marked[i]) groups.back().push_back(i);
  }
  return groups;
}

double scale_for_groups(const Sample& sample, const Vector& residuals) {
  double scale = typical_distance(distances_off_the_tie(sample.rows, residuals));
  for (const std::vector<Index>& group : sample.groups) {
    if (group.empty()) continue;
    // A flag's own coefficient can move its group as a whole.
    Vector distances;
    for (const Index i : group) distances.push_back(residuals[i]);
    const double centre = stats::median(distances);
    for (double& distance : distances) distance = std::abs(distance - centre);
    scale = std::max(scale, typical_distance(std::move(distances)));
  }
  return scale;
}

}  // namespace itl::regression
