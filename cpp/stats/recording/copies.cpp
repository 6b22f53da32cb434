#include "stats/recording/copies.hpp"

#include <cmath>

#include "infra/sampling.hpp"
#include "stats/quantile.hpp"

namespace itl::stats {
namespace {

// Counts along lines of cells. Runs of empty cells are cut short, and one ends each line.
class Strip {
 public:
  // Returns the place of a count that is `distance` cells beyond the last one.
  Index add(double distance, double count) {
    counts_.resize(counts_.size() + static_cast<Index>(std::min(distance, 4.0)), 0.0);
    counts_.back() += count;
    return length(counts_) - 1;
  }

  void close() { add(kInfinity, 0); }

  double mean_beside(Index place) const { return (counts_[place - 1] + counts_[place + 1]) / 2; }

  // Whether the counts vary more than Poisson's, as they do if observations come in copies. Noise
  // makes neighbouring second differences oppose each other and a smooth density does not, so their
  // negated product, over the four cells' total, has a mean of at most 1 if there are no copies.
  bool shows_copies() const {
    std::vector<double> products;
    double variance = 0;
    for (Index k = 0; k + 3 < length(counts_); ++k) {
      const double* c = &counts_[k];
      const double total = c[0] + c[1] + c[2] + c[3];
      // Where well-filled cells border on empty ones, the values have met a limit.
      const auto edge = [](double empty, double a, double b) {
        return empty == 0 && std::min(a, b) > 4;
      };
      const bool cliff = edge(c[0], c[1], c[2]) || edge(c[3], c[1], c[2]) ||
                         edge(c[0] + c[1], c[2], c[3]) || edge(c[2] + c[3], c[0], c[1]);
      if (total == 0 || cliff) continue;
      products.push_back(-(c[0] - 2 * c[1] + c[2]) * (c[1] - 2 * c[2] + c[3]) / total);
      const int filled = (c[0] > 0) + (c[1] > 0) + (c[2] > 0) + (c[3] > 0);
      variance += 2.2 * (filled - 1);
    }
    // A jump in the density spoils only a few products, if they are clipped.
    const auto sizes =
        sample_of(length(products), 512, [&](Index k) { return std::abs(products[k]); });
    const double clip = 4 + 4 * quantile(sizes, 0.75);
    double excess = 0;
    for (const double product : products) excess += std::clamp(product, -clip, clip) - 1;
    // The bar is low: copies that pass for twins do far more harm than the reverse.
    return excess > 1.5 * std::sqrt(variance + 4);
  }

 private:
  std::vector<double> counts_{0.0};
};

}  // namespace

bool shows_copies(const Buffer<double>& counts) {
  Strip strip;
  for (const double count : counts) strip.add(1, count);
  strip.close();
  return strip.shows_copies();
}

void credit_twins(const std::vector<Index>& rows, const Buffer<double>& counts,
                  const std::function<double(Index)>& distance, bool trusted,
                  Buffer<double>& twins) {
  if (rows.empty()) return;
  Strip strip;
  std::vector<Index> places;
  for (Index k = 0; k < length(rows); ++k) {
    places.push_back(strip.add(k ? distance(k) : kInfinity, counts[rows[k]]));
  }
  strip.close();
  // Among copies, the neighbouring cells say how many twins there would be.
  const bool copies = !trusted && strip.shows_copies();
  for (Index k = 0; k < length(rows); ++k) {
    twins[rows[k]] = copies ? strip.mean_beside(places[k]) : counts[rows[k]] - 1;
  }
}

}  // namespace itl::stats
