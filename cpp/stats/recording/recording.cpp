#include "stats/recording/recording.hpp"

#include "stats/copies.hpp"
#include "stats/recording/evidence.hpp"
#include "stats/recording/rounding.hpp"

namespace itl::stats {
namespace {

// Kernels of width r steps leave a ripple of 2 share exp(-2 π² r²). It makes no mode of its own if
// it bends less than the density does at its top. However coarse the step, it is kept to 0.5%, or
// somewhat more where few of the rows are on the lattice.
double comb_free_width(const Lattice& lattice, double scale) {
  if (lattice.step == 0) return 0;
  const double bend = std::log(8 * kPi * kPi * lattice.share) + 2 * std::log(scale / lattice.step);
  return lattice.step * std::max(std::sqrt(std::clamp(bend / (2 * kPi * kPi), 0.0, 1.0)),
                                 kLeastSteps * std::pow(lattice.share, 0.25));
}

// Given the rounding, cuts down the atoms and tells the other ties from copies.
Recording with_ties_read(Recording column, double far) {
  const Buffer<double>& counts = column.amounts.counts;
  const double tied_pairs = pairs_in(counts);
  column.atoms = find_atoms(column, column.rounding.step, column.rounding.heaps.step, far);
  if (!column.atoms.empty()) column.kept.assign(column.size(), 1.0);
  for (const auto& [k, usual] : column.atoms) {
    column.kept[k] = usual / counts[k];
    column.amounts.cut(k, usual);
  }
  const auto distance = [&](Index k) { return column.gap(k - 1) / column.cell; };
  column.twins = chance_twins(first_indices(column.is_rounded() ? column.size() : 0), counts,
                              distance, column.is_heaped());
  column.unexplained_pairs = tied_pairs - pairs_in(counts) + pairs_in(counts, column.twins);
  return column;
}

}  // namespace

double Rounding::narrowest(double scale) const {
  return std::max(comb_free_width({step, 1}, scale), comb_free_width(heaps, scale));
}

Recording read_recording(ValueCounts values, std::optional<double> resolution) {
  Recording column;
  static_cast<ValueCounts&>(column) = std::move(values);
  const Buffer<double>& counts = column.amounts.counts;
  const double pairs = pairs_in(counts), all = std::reduce(counts.begin(), counts.end());
  column.is_barely_tied = !exceeds(pairs, kFewTwins * all);
  if (column.size() < 2) return column;
  double& step = column.rounding.step;
  column.cell = step = resolution.value_or(0);
  if (pairs == 0 || (column.is_barely_tied && !resolution)) return column;

  Vector gaps;
  for (const Index k : mirrored_sample(column.size() - 1)) gaps.push_back(column.gap(k));
  std::sort(gaps.begin(), gaps.end());
  const double far = kFarGaps * gaps[length(gaps) / 4];
  double even = step;
  if (!resolution) {
    column.cell = even = step = even_step(gaps);
    const double uneven = uneven_step(column, far);
    if (is_longer(kEqualGaps * uneven, step)) step = uneven, column.cell = 2 * uneven;
  }
  Recording plain = with_ties_read(column, far);
  // Heaps in thinly filled cells would have passed for atoms or copies, which spares the search.
  const bool is_thin = all < kWellFilled * column.size();
  if (resolution == 0 || (is_thin && plain.unexplained_pairs == 0)) return plain;
  const Lattice heaps = find_heaps(column, even > 0 ? even : step);
  if (!is_longer(heaps.step, kSimilarGaps * step)) return plain;
  column.rounding.heaps = heaps;
  if (!column.is_rounded()) column.cell = heaps.step;
  return with_ties_read(std::move(column), far);
}

double rounding_step(const double* ascending, Index count) {
  Vector values(ascending, ascending + count);
  Context context(1);
  return read_recording(count_values(values.data(), count, {}, context)).rounding.finest();
}

}  // namespace itl::stats
