#include "stats/copies.hpp"

#include <unordered_map>

#include "stats/tuning.hpp"

namespace itl::stats {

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

}  // namespace itl::stats
