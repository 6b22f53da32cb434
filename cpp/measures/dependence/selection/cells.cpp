#include "measures/dependence/selection/cells.hpp"

#include <cmath>

namespace itl::measures {
namespace {

using CellOfRank = std::vector<std::uint16_t>;

CellOfRank cells_by_frequency(const std::vector<Rank>& counts, Index most) {
  std::vector<Index> order = first_indices(length(counts));
  std::stable_sort(order.begin(), order.end(),
                   [&](Index a, Index b) { return counts[a] > counts[b]; });
  CellOfRank cells(counts.size());
  Index place = 0;
  for (const Index rank : order) {
    cells[rank] = static_cast<std::uint16_t>(counts[rank] ? 1 + place % most : 0);
    place += counts[rank] > 1;
  }
  return cells;
}

CellOfRank cells_in_order(const std::vector<Rank>& counts, Index present, Spacing spacing,
                          Index most, bool is_merged) {
  CellOfRank cells(counts.size());
  std::uint16_t cell = 0;
  double below = 0, end = 0;  // In rows.
  for (Index rank = 0, edge = 0; rank < length(counts); below += counts[rank++]) {
    const double middle = below + counts[rank] / 2.0;
    cell += counts[rank] && (!is_merged || middle >= end);
    cells[rank] = cell;
    while (counts[rank] && middle >= end && edge < most) {
      const double share = static_cast<double>(++edge) / most;
      end = present * (spacing == Spacing::kEven ? share : (1 - std::cos(kPi * share)) / 2);
    }
  }
  return cells;
}

}  // namespace

Cells cells_of(const RankedColumn& column, Spacing spacing, Index most, Index most_levels) {
  const Rank *ranks = column.ranks, *end = ranks + column.rows;
  std::vector<Rank> counts(*std::max_element(ranks, end) + 2, 0);
  std::for_each(ranks, end, [&](Rank rank) { ++counts[rank - kMissing]; });
  const Index present = column.rows - counts[0];
  counts[0] = 0;
  const Index values = length(counts) - std::count(counts.begin(), counts.end(), 0);
  const CellOfRank cell_of = column.is_discrete
                                 ? cells_by_frequency(counts, most_levels)
                                 : cells_in_order(counts, present, spacing, most, values > most);
  Cells cells{Buffer<std::uint16_t>(column.rows),
              *std::max_element(cell_of.begin(), cell_of.end()) + 1, !column.is_discrete,
              column.is_discrete || kRowsPerCode * values <= present};
  std::transform(ranks, end, cells.of_row.begin(),
                 [&](Rank rank) { return cell_of[rank - kMissing]; });
  return cells;
}

}  // namespace itl::measures
