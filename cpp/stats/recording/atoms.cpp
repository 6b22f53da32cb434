#include "stats/recording/atoms.hpp"

#include "stats/quantile.hpp"
#include "stats/recording/evidence.hpp"

namespace itl::stats {
namespace {

struct Neighbours {
  const ValueCounts& column;
  double far;

  // The count `offset` places on; past an end, the one as far on the other side.
  double beside(Index k, Index offset) const {
    const Index n = column.size(), j = 0 <= k + offset && k + offset < n ? k + offset : k - offset;
    const bool near =
        0 <= j && j < n && !is_longer(std::abs(column.values[j] - column.values[k]), far);
    return near ? column.count(j) : 1;
  }
  double higher(Index k, Index offset) const {
    return std::max(beside(k, -offset), beside(k, offset));
  }
  // The median of the four nearest counts.
  double usual(Index k) const {
    const auto [a, b] = std::minmax({beside(k, -2), beside(k, -1)});
    const auto [c, d] = std::minmax({beside(k, 1), beside(k, 2)});
    return (std::max(a, c) + std::min(b, d)) / 2;
  }
  // What a true mode could reach, which lifts the counts beside it as well.
  double peak(Index k) const {
    const double near = higher(k, 1);
    return near * std::max(near / higher(k, 2), 1.0);
  }
  // The highest other count within a distance.
  double highest_within(Index k, double distance) const {
    double highest = 1;
    for (const Index way : {-1, 1}) {
      for (Index j = k + way; 0 <= j && j < column.size(); j += way) {
        if (is_longer(std::abs(column.values[j] - column.values[k]), distance)) break;
        highest = std::max(highest, column.count(j));
      }
    }
    return highest;
  }
  // By how many of Poisson's standard deviations a count exceeds a level.
  double score(Index k, double level) const {
    return 2 * (std::sqrt(column.count(k)) - std::sqrt(level));
  }
  // The standard deviation of the scores, which copies raise above 1.
  double dispersion() const {
    Vector scores;
    for (const Index k : mirrored_sample(column.size()))
      scores.push_back(std::abs(score(k, usual(k))));
    return std::max(quantile(scores, 0.8) / 1.28, 1.0);  // 80% of normal values are within 1.28.
  }
};

}  // namespace

std::vector<Atom> find_atoms(const ValueCounts& column, double step, double heap_step, double far) {
  const Buffer<double>& counts = column.amounts.counts;
  const double tied = std::count_if(counts.begin(), counts.end(), [](double c) { return c > 1; });
  const double all = std::reduce(counts.begin(), counts.end());
  const Neighbours around{column, far};
  // Heaps would inflate the dispersion.
  const double bar =
      (heap_step > 0 ? 1 : around.dispersion()) * (std::sqrt(2 * std::log(tied)) + kAtomMargin);
  const bool has_level = step == 0 || column.size() >= kFewValues;
  std::vector<Atom> atoms;
  for (Index k = 0; k < column.size(); ++k) {
    if (counts[k] < 2) continue;
    const bool apart = (k == 0 || is_longer(column.gap(k - 1), far)) &&
                       (k + 1 == column.size() || is_longer(column.gap(k), far));
    if (apart && !exceeds(kCommonCode * all, counts[k])) {
      atoms.push_back({k, 1});
    } else if (has_level && around.score(k, around.peak(k)) > bar) {
      const double heap = around.highest_within(k, kHeapsAround * heap_step);
      if (heap_step == 0 || around.score(k, kAboveHeaps * heap) > bar) {
        atoms.push_back({k, std::max(std::min(around.usual(k), around.peak(k)), heap)});
      }
    }
  }
  return atoms;
}

}  // namespace itl::stats
