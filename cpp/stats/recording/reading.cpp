#include "stats/recording/reading.hpp"

#include "stats/recording/copies.hpp"

namespace itl::stats {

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
  unexplained_pairs += pairs_in(counts, twins);
}

}  // namespace itl::stats
