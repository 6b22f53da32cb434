#include "stats/recording/copies.hpp"

#include "stats/recording/series.hpp"

namespace itl::stats {
namespace {

// Whether the counts vary more than Poisson's, as they do if observations come in copies. Noise
// makes neighbouring second differences oppose each other and a smooth density does not, so their
// negated product, over the four cells' total, has a mean of at most 1 if there are no copies.
bool shows_copies(const Vector& cells) {
  Vector products;
  double variance = 4;
  for (Index k = 0; k + 3 < length(cells); ++k) {
    const double* c = &cells[k];
    const double total = c[0] + c[1] + c[2] + c[3];
    const int filled = (c[0] > 0) + (c[1] > 0) + (c[2] > 0) + (c[3] > 0);
    // Where well-filled cells border on empty ones, the values have met a limit.
    const double pair =
        std::max({std::min(c[0], c[1]), std::min(c[1], c[2]), std::min(c[2], c[3])});
    if (filled == 0 || (filled < 4 && pair >= kWellFilled)) continue;
    products.push_back(-(c[0] - 2 * c[1] + c[2]) * (c[1] - 2 * c[2] + c[3]) / total);
    variance += 2.2 * (filled - 1);  // A product's, with its overlap with the others.
  }
  if (products.empty()) return false;
  // A jump in the density spoils only a few products, if they are clipped.
  Vector sizes;
  for (const Index k : mirrored_sample(length(products))) sizes.push_back(std::abs(products[k]));
  const double clip = 4 * (1 + quantile(sizes, 0.75));
  double excess = 0;
  for (const double product : products) excess += std::clamp(product, -clip, clip) - 1;
  return excess > kCopiesBar * std::sqrt(variance);
}

}  // namespace

Buffer<double> chance_twins(const std::vector<Index>& rows, const Buffer<double>& counts,
                            const std::function<double(Index)>& distance, bool trusted) {
  constexpr Index kWindow = 4;  // Longer runs of empty cells are cut to this.
  Vector cells;
  std::vector<Index> places;
  for (Index k = 0; k < length(rows); ++k) {
    const double steps = k ? std::clamp<double>(distance(k), 1, kWindow) : kWindow;
    cells.resize(cells.size() + std::lrint(steps), 0.0);
    cells.back() = counts[rows[k]];
    places.push_back(length(cells) - 1);
  }
  cells.resize(cells.size() + kWindow - 1, 0.0);
  // Among copies, the neighbouring cells say how many twins there would be.
  const bool copies = !trusted && shows_copies(cells);
  Buffer<double> twins(counts.size(), 0.0);
  for (Index k = 0; k < length(rows); ++k) {
    const double* cell = &cells[places[k]];
    twins[rows[k]] = copies ? (cell[-1] + cell[1]) / 2 : cell[0] - 1;
  }
  return twins;
}

}  // namespace itl::stats
