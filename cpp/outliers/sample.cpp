#include "outliers/sample.hpp"

#include <cmath>

#include "outliers/tuning.hpp"
#include "stats/distinct_rows.hpp"

namespace itl::outliers {
namespace {

double sort_key(double cell) { return std::isnan(cell) ? kInfinity : cell; }

}  // namespace

Index Sample::find(const MatrixView& table, Index row) const {
  for (Index low = 0, high = size(); low < high;) {
    const Index middle = (low + high) / 2;
    const double* known = &rows[middle * table.cols];
    Index c = 0;
    while (c < table.cols && sort_key(known[c]) == sort_key(table(row, c))) ++c;
    if (c == table.cols) return middle;
    if (sort_key(known[c]) < sort_key(table(row, c))) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return kNewRow;
}

Sample sample_rows(const MatrixView& table, Context& context) {
  Columns keys(table);
  for (Index c = 0; c < keys.cols(); ++c) {
    std::transform(keys.col(c), keys.col(c) + keys.rows(), keys.col(c), sort_key);
  }
  const stats::MergedRows merged = stats::merge_rows(keys.view(), nullptr, nullptr, context);
  // Where the distinct rows are few, equal counts are no sign of copies.
  const double factor = merged.distinct() < kSplitRows ? 1 : merged.amounts.common_factor();
  const double rate = std::min(1.0, kSampleRows * factor / table.rows);
  Sample sample;
  Random random(0);
  for (Index run = 0; run < merged.distinct(); ++run) {
    const Index count = rounded_at_random(merged.amounts.count(run) / factor * rate, random);
    if (count == 0) continue;
    sample.counts.push_back(count);
    for (Index c = 0; c < table.cols; ++c) sample.rows.push_back(table(merged.first_of(run), c));
  }
  return sample;
}

}  // namespace itl::outliers
