// When weights are counts of repeated rows: one rule for the whole library.
#pragma once

#include <numeric>
#include <vector>

#include "infra/buffer.hpp"

namespace itl::stats {

// What each row, or each distinct value, stands for. Empty counts are all 1, and empty masses are
// the counts.
struct Amounts {
  Buffer<double> counts, masses;

  double count(Index i) const { return counts.empty() ? 1 : counts[i]; }
  double mass(Index i) const { return masses.empty() ? count(i) : masses[i]; }

  // Sets entry i's count, and its mass in proportion.
  void cut(Index i, double count) {
    if (!masses.empty()) masses[i] *= count / counts[i];
    counts[i] = count;
  }

  // Of the counts. Dividing by it makes a table that was repeated as a whole count once.
  double common_factor() const;
  void divide_counts(double factor) {
    for (Index i = 0; factor > 1 && i < length(counts); ++i) counts[i] /= factor;
  }

  // Adds one entry that stands for a range of another's.
  void append(const Amounts& from, Index begin, Index end) {
    const auto total = [=](const Buffer<double>& x) {
      return std::accumulate(x.begin() + begin, x.begin() + end, 0.0);
    };
    counts.push_back(from.counts.empty() ? end - begin : total(from.counts));
    if (!from.masses.empty()) masses.push_back(total(from.masses));
  }

  Amounts in_order(const std::vector<Index>& order) const {
    Amounts result = *this;
    for (Index i = 0; i < length(counts); ++i) result.counts[i] = counts[order[i]];
    for (Index i = 0; i < length(masses); ++i) result.masses[i] = masses[order[i]];
    return result;
  }
};

// Whole weights are counts, and so are whole multiples of the smallest weight. Under any others
// each row is one observation, and the largest mass is 1. The weights are positive, or null.
Amounts amounts_of(const double* weights, Index count);

// The same for the weights at these positions, in that order.
Amounts amounts_at(const double* weights, const std::vector<Index>& positions);

// The total of the counts, or Kish's effective size of a sample of `rows` with masses.
double sample_size(const Amounts& amounts, Index rows);

}  // namespace itl::stats
