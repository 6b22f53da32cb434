#include "measures/column_facts.hpp"

#include <algorithm>

#include "stats/recording/recording.hpp"
#include "stats/scale.hpp"
#include "stats/tuning.hpp"

namespace itl::measures {

ColumnFacts describe(const MatrixView& columns) {
  const Index n = columns.rows, d = columns.cols;
  ColumnFacts facts{Vector(d), Vector(d), false, Vector(d)};
  stats::trimmed_deviations(columns, facts.deviations.data(), nullptr);
  for (Index a = 0; a < d; ++a) {
    const double* x = columns.data + a * columns.col_stride;
    facts.medians[a] = x[n / 2];
    Index ties = 0;
    for (Index i = 1; i < n; ++i) ties += x[i] == x[i - 1];
    // With few ties the step is far below any width.
    if (2 * ties < n) continue;
    facts.is_tied = true;
    const double step = std::min(stats::rounding_step(x, n), 1e298);
    facts.least_widths[a] = stats::kLeastPairedSteps * step;
  }
  return facts;
}

Vector atoms_of(Vector ascending, Context& context) {
  const stats::Recording column =
      stats::read_recording(stats::count_values(ascending.data(), length(ascending), {}, context));
  Vector values;
  for (const stats::Atom& atom : column.atoms) values.push_back(column.values[atom.position]);
  return values;
}

}  // namespace itl::measures
