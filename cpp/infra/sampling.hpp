// Repeatable samples of rows.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "infra/vectors.hpp"

namespace itl {

// The draw-th position below `count` in the golden-ratio sequence, which covers the range evenly
// and falls in step with no periodic order of the rows.
inline Index scattered(Index draw, Index count) {
  const std::uint64_t fraction = (static_cast<std::uint64_t>(draw) + 1) * 0x9E3779B97F4A7C15;
  return static_cast<Index>(static_cast<double>(fraction >> 32) * 0x1p-32 * count);
}

// Every position below `count`, or `most` distinct and ascending ones: one from each equal stretch.
inline std::vector<Index> sample_positions(Index count, Index most) {
  std::vector<Index> positions(std::min(count, most));
  for (Index k = 0, size = length(positions); k < size; ++k) {
    const Index begin = k * count / size;
    positions[k] = begin + scattered(k, (k + 1) * count / size - begin);
  }
  return positions;
}

// value_at(k) for every k below `count`, or for `most` scattered ones.
template <class ValueAt>
Vector sample_of(Index count, Index most, ValueAt value_at) {
  Vector sample(std::min(count, most));
  for (Index k = 0; k < length(sample); ++k) {
    sample[k] = value_at(count <= most ? k : scattered(k, count));
  }
  return sample;
}

// For weighted rows: `count` ascending positions, evenly spaced along the running total of the
// masses. A heavy row appears several times.
inline std::vector<Index> even_picks(const Vector& masses, Index count) {
  std::vector<Index> picks(count);
  const double spacing = total(masses) / count;
  double reached = masses[0];
  // The odd offset keeps the marks off the boundaries between rows of equal mass.
  for (Index k = 0, row = 0; k < count; ++k) {
    while (reached < (k + 0.4142) * spacing && row + 1 < length(masses)) reached += masses[++row];
    picks[k] = row;
  }
  return picks;
}

}  // namespace itl
