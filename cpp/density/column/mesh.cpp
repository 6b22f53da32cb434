#include "density/column/mesh.hpp"

#include <cmath>

#include "density/tuning.hpp"
#include "stats/quantile.hpp"

namespace itl::density {
namespace {

// A run of neighbouring rows, and the width of cell that it asks for.
struct Window {
  double begin, end, size;
};

// Windows of about the root of the number of rows. A gap that makes a cluster of the rows on either
// side of it ends a window early.
std::vector<Window> windows_of(const ColumnRows& rows, double coarseness) {
  const Vector& x = rows.values;
  const Index end = length(x);
  const double least = kClusterRows * coarseness;
  const double full = std::max(least, kWindowRows * std::sqrt(total(rows.counts)) * coarseness);
  const auto span = [&](Index from, Index to) { return x[to] - x[from] + rows.step_at(x[to]); };
  std::vector<Window> windows;
  for (Index first = 0, last; first < end; first = last + 1) {
    double held = rows.counts[last = first];
    for (; last + 1 < end; held += rows.counts[++last]) {
      const Index ahead = std::min<Index>(last + kClusterRows, end - 1);
      const double beside = exceeds(least, held) ? span(last + 1, ahead) : span(first, last);
      const bool parted = beside > 0 && exceeds(x[last + 1] - x[last], kApart * beside);
      if (parted || (!exceeds(full, held) && span(first, last) > 0)) break;
    }
    if (!exceeds(least, held) && span(first, last) > 0) {
      windows.push_back({x[first], x[last], span(first, last) / kWindowCells});
    }
  }
  return windows;
}

Vector edges_of(const ColumnRows& rows, double low, double high, double coarseness) {
  const std::vector<Window> windows = windows_of(rows, coarseness);
  const double widest = (high - low) / kFewestCells;
  const double grading = kGrading * std::sqrt(coarseness);
  Vector edges{low};
  double size = widest;
  for (auto next = windows.begin(); edges.back() < high && length(edges) <= kMostCells;) {
    const double at = edges.back();
    for (; next != windows.end() && exceeds(at - next->end + size, size); ++next)
      size = std::min(size, next->size);
    size = std::min(size * (1 + grading), widest);
    for (auto ahead = next; ahead != windows.end(); ++ahead) {
      const double allowance = grading * std::max(ahead->begin - at, 0.0);
      if (allowance > size * (1 + grading)) break;
      size = std::min(size, (ahead->size + allowance) / (1 + grading));
    }
    const double finest = std::min(rows.narrowest_at(at) / 3, widest);
    size = std::max({size, finest, 0x1p-48 * std::abs(at), 1e-300});
    edges.push_back(exceeds(high - at, 1.5 * size) ? at + size : high);
  }
  return edges.back() < high ? edges_of(rows, low, high, 2 * coarseness) : edges;
}

// A rounded value fills its step, and one on an edge goes to the upper cell.
Vector binned(const ColumnRows& rows, const Vector& edges) {
  const Index cells = length(edges) - 1;
  const double low = edges.front(), high = edges.back();
  Vector totals(cells, 0.0);
  for (Index i = 0, cell = 0; i < length(rows.values); ++i) {
    const double from = std::max(rows.cell_end(rows.values[i], false), low);
    const double to = std::min(rows.cell_end(rows.values[i], true), high);
    while (cell + 1 < cells && !exceeds(edges[cell + 1] - edges[cell], from - edges[cell])) ++cell;
    if (to <= edges[cell + 1] || !(to > from)) {
      totals[cell] += rows.counts[i];
      continue;
    }
    for (Index c = cell; c < cells && edges[c] < to; ++c) {
      const double shared = std::min(to, edges[c + 1]) - std::max(from, edges[c]);
      totals[c] += rows.counts[i] * (shared / (to - from));
    }
  }
  return totals;
}

}  // namespace

double Mesh::quantile(double share) const {
  Vector middles(size());
  for (Index cell = 0; cell < size(); ++cell) middles[cell] = middle(cell);
  return stats::weighted_quantile(middles, counts, share);
}

Mesh mesh_of(const ColumnRows& rows, double low, double high) {
  const Vector edges = edges_of(rows, low, high, 1);
  return {edges, binned(rows, edges)};
}

std::array<Mesh, 2> split(Mesh mesh, const ColumnRows& rows, double place) {
  Vector &edges = mesh.edges, &counts = mesh.counts;
  Index k = std::lower_bound(edges.begin(), edges.end(), place) - edges.begin();
  k -= exceeds(edges[k] - place, place - edges[k - 1]);
  const double both = counts[k - 1] + counts[k];
  edges[k] = place;
  counts[k - 1] = std::min(rows.between(edges[k - 1], place), both);
  counts[k] = both - counts[k - 1];
  const auto cells = [&](Index from, Index to) {
    return Mesh{{edges.begin() + from, edges.begin() + to + 1},
                {counts.begin() + from, counts.begin() + to}};
  };
  return {cells(0, k), cells(k, mesh.size())};
}

}  // namespace itl::density
