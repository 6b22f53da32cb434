#include "stats/recording/coarse_copies.hpp"

#include <numeric>

#include "stats/recording/evidence.hpp"

namespace itl::stats {
namespace {

constexpr double kPrecisions[] = {0, 1e8, 1e7, 1e6, 1e5, 1e4, 1e3, 1e2, 10, 1};
constexpr int kHalfBits = 10, kLeastHalfExponent = -14;

// The observations that round to one value: those equal to it, and the others.
struct RoundingCell {
  double value, equal = 0, others = 0;
};

// Values at evenly spaced ranks among the observations.
Vector probes_of(const Buffer<double>& values, const Amounts& amounts, double total) {
  Vector probes;
  double passed = amounts.count(0);
  for (Index j = 0, k = 0; j < kPrecisionProbes; ++j) {
    const double rank = (j + 0.5) / kPrecisionProbes * total;
    if (amounts.counts.empty()) k = static_cast<Index>(passed = rank);
    while (passed < rank && k + 1 < length(values)) passed += amounts.count(++k);
    probes.push_back(values[k]);
  }
  return probes;
}

// How many observations are copies of this precision; 0 if chance explains them.
double copies_in(const Precision& precision, const Buffer<double>& values, const Amounts& amounts) {
  std::vector<RoundingCell> cells;
  double originals = 0, distinct = 0;
  for (Index k = 0; k < length(values); ++k) {
    const double value = precision.rounded(values[k]);
    if (cells.empty() || cells.back().value != value) cells.push_back({value});
    const bool equal = value == values[k];
    (equal ? cells.back().equal : cells.back().others) += amounts.count(k);
    if (!equal) originals += amounts.count(k), ++distinct;
  }
  if (2 * distinct < originals) return 0;  // These are rounded too, and may be true modes.
  // The cells with more copies than originals, and how many would be so with their neighbours'.
  double own = 0, shifted = 0, copies = 0;
  for (Index k = 0; k < length(cells); ++k) {
    const RoundingCell& cell = cells[k];
    copies += cell.equal;
    own += cell.equal > cell.others;
    for (const Index j : {k - 1, k + 1}) {
      const bool adjoins =
          0 <= j && j < length(cells) &&
          std::abs(cells[j].value - cell.value) * precision.steps_per_unit(cell.value) < 1.5;
      shifted += 0.5 * (cell.equal > (adjoins ? cells[j].others : 0));
    }
  }
  const bool matched =
      own < kUnmatchedCopies * shifted && surprise(shifted, own + shifted, 0.5) > kConvincing;
  return matched ? copies : 0;
}

}  // namespace

double Precision::steps_per_unit(double near) const {
  if (per_unit > 0) return per_unit;
  return std::scalbn(1.0, kHalfBits - std::max(std::ilogb(near), kLeastHalfExponent));
}

double Precision::rounded(double value) const {
  const double steps = steps_per_unit(value);
  return std::abs(value * steps) < 0x1p52 ? std::rint(value * steps) / steps : value;
}

std::optional<Precision> precision_of_copies(const Buffer<double>& values, const Amounts& amounts) {
  const Buffer<double>& counts = amounts.counts;
  const double total = counts.empty() ? length(values) : std::reduce(counts.begin(), counts.end());
  if (length(values) < 2 * kConvincing || 4 * length(values) < total) return std::nullopt;
  const Vector probes = probes_of(values, amounts, total);
  // Some copies have a coarser precision as well, as 1.50 has.
  std::optional<Precision> found;
  double most = 0;
  for (const double per_unit : kPrecisions) {
    const Precision precision{per_unit};
    const Index hits = std::count_if(probes.begin(), probes.end(),
                                     [&](double x) { return precision.rounded(x) == x; });
    if (hits < 2 || hits == kPrecisionProbes) continue;
    if (const double copies = copies_in(precision, values, amounts); copies > most)
      most = copies, found = precision;
  }
  return found;
}

}  // namespace itl::stats
