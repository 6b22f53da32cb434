#include "stats/recording/reading.hpp"

#include "stats/recording/copies.hpp"
#include "stats/recording/periodicity.hpp"

namespace itl::stats {
namespace {

// The steps stay ascending. One that is known already keeps the larger share.
void add_lattice(const Lattice& added, std::vector<Lattice>& lattices) {
  auto next = lattices.begin();
  while (next != lattices.end() && next->step < kEqualGaps * added.step) ++next;
  if (next != lattices.end() && kEqualGaps * next->step < added.step) {
    next->share = std::max(next->share, added.share);
  } else {
    lattices.insert(next, added);
  }
}

}  // namespace

double pairs_in(const Buffer<double>& counts, const Buffer<double>& twins) {
  double pairs = 0;
  for (Index i = 0; i < length(counts); ++i) {
    pairs += counts[i] * (counts[i] - 1 - (twins.empty() ? 0 : twins[i]));
  }
  return pairs;
}

void Reading::read(std::optional<double> resolution) {
  const Buffer<double>& counts = amounts.counts;
  is_barely_tied = pairs_in(counts) <= kFewTwins * std::reduce(counts.begin(), counts.end());
  if (is_barely_tied && !resolution) return;
  recording = read_recording(*this, resolution);
  if (!recording.atoms.empty()) kept.assign(size(), 1.0);
  for (const auto& [k, usual] : recording.atoms) {
    unexplained_pairs += count(k) * (count(k) - 1) - usual * (usual - 1);
    kept[k] = usual / count(k);
    amounts.cut(k, usual);
  }
  std::vector<Index> rows;
  for (Index k = 0; k < length(recording.rounded); ++k) {
    if (is_rounded(k)) rows.push_back(k);
  }
  const auto distance = [&](Index k) {
    return (values[rows[k]] - values[rows[k - 1]]) / recording.cell;
  };
  twins = chance_twins(rows, counts, distance, recording.is_heaped);
  // Counts that vary more than Poisson's may hold heaps that were missed.
  if (!rows.empty() && (recording.is_heaped || pairs_in(counts, twins) != 0)) {
    if (const std::optional<Lattice> line = strongest_period(*this, recording.lattices[0].step)) {
      add_lattice(*line, recording.lattices);
      recording.is_heaped = true;
      twins = chance_twins(rows, counts, distance, true);
    }
  }
  unexplained_pairs += pairs_in(counts, twins);
}

}  // namespace itl::stats
