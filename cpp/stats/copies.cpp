#include "stats/copies.hpp"

#include <cmath>
#include <unordered_map>

#include "stats/tuning.hpp"

namespace itl::stats {
namespace {

// Whether the counts vary more than Poisson's, as they do if observations come in copies. Noise
// makes neighbouring second differences oppose each other and a smooth density does not, so their
// negated product, over the four cells' total, has a mean of at most 1 if there are no copies.
bool is_overdispersed(const Vector& cells) {
  double excess = 0, variance = 4;
  for (Index k = 0; k + 3 < length(cells); ++k) {
    const double* c = &cells[k];
    const double total = c[0] + c[1] + c[2] + c[3];
    const int filled = (c[0] > 0) + (c[1] > 0) + (c[2] > 0) + (c[3] > 0);
    // Where well-filled cells border on empty ones, the values have met a limit.
    const double pair =
        std::max({std::min(c[0], c[1]), std::min(c[1], c[2]), std::min(c[2], c[3])});
    if (filled == 0 || (filled < 4 && pair >= kWellFilled)) continue;
    excess += -(c[0] - 2 * c[1] + c[2]) * (c[1] - 2 * c[2] + c[3]) / total - 1;
    variance += 2.2 * (filled - 1);  // A product's, with its overlap with the others.
  }
  return excess > kCopiesBar * std::sqrt(variance);
}

}  // namespace

Vector separate_draws(const MatrixView& table, const double* lead,
                      const std::vector<Index>& positions, const Amounts& amounts) {
  const double all = std::reduce(amounts.counts.begin(), amounts.counts.end());
  // The rows that chance may still explain, and how many twins it would give each.
  std::vector<std::pair<Index, double>> open;
  for (Index i = 0; i < length(amounts.counts); ++i) {
    if (amounts.counts[i] > 1) open.emplace_back(i, kChanceAllowance * all);
  }
  for (Index c = lead ? -1 : 0; c < table.cols && !open.empty(); ++c) {
    const auto value = [&](Index i) { return c < 0 ? lead[positions[i]] : table(positions[i], c); };
    std::unordered_map<double, double> totals;
    for (const auto& row : open) totals[value(row.first)] = 0;
    for (Index i = 0; i < length(positions); ++i) {
      const auto found = length(totals) < kFewValues ? totals.try_emplace(value(i), 0).first
                                                     : totals.find(value(i));
      if (found != totals.end()) found->second += amounts.counts[i];
    }
    for (auto& [i, twins] : open) {
      const double own = length(totals) < kFewValues ? 0 : amounts.counts[i];
      twins *= (totals[value(i)] - own) / (all - own);
    }
    const auto is_settled = [](const auto& row) { return !(row.second > 0); };
    open.erase(std::remove_if(open.begin(), open.end(), is_settled), open.end());
  }
  Vector draws(positions.size(), 1.0);
  for (const auto& [i, twins] : open) draws[i] = std::min(amounts.counts[i], 1 + twins);
  return draws;
}

Buffer<double> chance_twins(const std::vector<Index>& rows, const Buffer<double>& counts,
                            const std::function<double(Index)>& distance, bool trusted) {
  constexpr Index kWindow = 4;  // Longer runs of empty cells are cut to this.
  Vector cells;
  std::vector<Index> places;
  for (Index k = 0; k < length(rows); ++k) {
    const double steps = k ? std::clamp<double>(distance(k), 1, kWindow) : kWindow;
    cells.resize(cells.size() + std::lrint(steps * (1 + kGapError)), 0.0);
    cells.back() = counts[rows[k]];
    places.push_back(length(cells) - 1);
  }
  cells.resize(cells.size() + kWindow - 1, 0.0);
  // Among copies, the neighbouring cells say how many twins there would be.
  const bool copies = !trusted && is_overdispersed(cells);
  Buffer<double> twins(counts.size(), 0.0);
  for (Index k = 0; k < length(rows); ++k) {
    const double* cell = &cells[places[k]];
    twins[rows[k]] = copies ? (cell[-1] + cell[1]) / 2 : cell[0] - 1;
  }
  return twins;
}

double pairs_in(const Buffer<double>& counts, const Buffer<double>& twins) {
  double pairs = 0;
  for (Index i = 0; i < length(counts); ++i) {
    pairs += counts[i] * (counts[i] - 1 - (twins.empty() ? 0 : twins[i]));
  }
  return pairs;
}

}  // namespace itl::stats
