#include "density/column/mesh.hpp"

#include <cmath>

#include "density/tuning.hpp"

namespace itl::density {
namespace {

// A run of neighbouring rows, and the width of cell that it asks for.
struct Window {
  double begin, end, size;
};

// Windows of the rows from `begin` to `end`, each of about the root of their number. A gap that
// makes a cluster of the rows on either side of it ends a window early, and is noted in `breaks`.
void add_windows(const ColumnRows& rows, Index begin, Index end, double coarseness,
                 std::vector<Window>& windows, std::vector<Index>& breaks) {
  const Vector& x = rows.values;
  const double least = kClusterRows * coarseness;
  const double all = std::reduce(rows.counts.begin() + begin, rows.counts.begin() + end);
  const double full = std::max(least, kWindowRows * std::sqrt(all) * coarseness);
  for (Index first = begin, last; first < end; first = last + 1) {
    double held = rows.counts[last = first];
    const auto span = [&](Index from, Index to) { return x[to] - x[from] + rows.step; };
    for (; last + 1 < end; held += rows.counts[++last]) {
      const Index ahead = std::min<Index>(last + 1 + kClusterRows, end - 1);
      const double beside = held < least ? span(last + 1, ahead) : span(first, last);
      const bool parted = beside > 0 && x[last + 1] - x[last] > kApart * beside;
      if (parted) breaks.push_back(last + 1);
      if (parted || (held >= full && span(first, last) > 0)) break;
    }
    if (held >= least && span(first, last) > 0) {
      windows.push_back({x[first], x[last], span(first, last) / kWindowCells});
    }
  }
}

// Each cluster is cut up as finely as it would be alone.
std::vector<Window> windows_of(const ColumnRows& rows, double coarseness) {
  std::vector<Window> windows;
  std::vector<Index> breaks{0}, further;
  add_windows(rows, 0, length(rows.values), coarseness, windows, breaks);
  if (length(breaks) == 1) return windows;
  windows.clear();
  breaks.push_back(length(rows.values));
  for (Index k = 1; k < length(breaks); ++k) {
    add_windows(rows, breaks[k - 1], breaks[k], coarseness, windows, further);
  }
  return windows;
}

Vector edges_of(const ColumnRows& rows, double low, double high, double coarseness) {
  const std::vector<Window> windows = windows_of(rows, coarseness);
  const double widest = (high - low) / kFewestCells,
               finest = std::min(rows.narrowest / 3.07, widest);
  const double grading = kGrading * std::sqrt(coarseness);
  Vector edges{low};
  double size = widest;
  for (auto next = windows.begin(); edges.back() < high && length(edges) <= kMostCells;) {
    const double at = edges.back();
    for (; next != windows.end() && next->end < at; ++next) size = std::min(size, next->size);
    size = std::min(size * (1 + grading), widest);
    for (auto ahead = next; ahead != windows.end(); ++ahead) {
      const double allowance = grading * std::max(ahead->begin - at, 0.0);
      if (allowance > size * (1 + grading)) break;
      size = std::min(size, (ahead->size + allowance) / (1 + grading));
    }
    size = std::max({size, finest, 0x1p-48 * std::abs(at), 1e-300});
    edges.push_back(at + 1.47 * size < high ? at + size : high);
  }
  return edges.back() < high ? edges_of(rows, low, high, 2 * coarseness) : edges;
}

// Adds up an amount per value over the cells.
Vector binned(const ColumnRows& rows, const Vector& amounts, const Vector& edges) {
  const Index cells = length(edges) - 1;
  const double low = edges.front(), high = edges.back();
  Vector totals(cells, 0.0);
  for (Index i = 0, cell = 0; i < length(rows.values); ++i) {
    const double from = std::max(rows.values[i] - rows.step / 2, low);
    const double to = std::min(rows.values[i] + rows.step / 2, high);
    while (cell + 1 < cells && edges[cell + 1] <= from) ++cell;
    if (to <= edges[cell + 1]) {
      totals[cell] += amounts[i];
      continue;
    }
    for (Index c = cell; c < cells && edges[c] < to; ++c) {
      const double shared = std::min(to, edges[c + 1]) - std::max(from, edges[c]);
      totals[c] += amounts[i] * (shared / (to - from));
    }
  }
  return totals;
}

Vector trust_of(const Vector& counts, const Vector& variances) {
  Vector trust(counts.size());
  for (Index b = 0; b < length(counts); ++b) {
    double count = kPriorRows, variance = kPriorRows;
    for (Index c = std::max<Index>(b - kTrustCells, 0);
         c < std::min(b + kTrustCells + 1, length(counts)); ++c) {
      const double weight = 1 - std::abs(c - b) / (kTrustCells + 1.0);
      count += weight * counts[c], variance += weight * variances[c];
    }
    trust[b] = count / variance;
  }
  return trust;
}

}  // namespace

double Mesh::quantile(double share) const {
  double left = share * total(counts);
  Index cell = 0;
  for (; cell + 1 < size() && left > counts[cell]; ++cell) left -= counts[cell];
  return edges[cell] + width(cell) * (left < counts[cell] ? left / counts[cell] : 1);
}

Mesh mesh_of(const ColumnRows& rows, double low, double high) {
  Mesh mesh{edges_of(rows, low, high, 1), {}, {}};
  mesh.counts = binned(rows, rows.counts, mesh.edges);
  mesh.trust = rows.variances.empty()
                   ? Vector(mesh.size(), 1.0)
                   : trust_of(mesh.counts, binned(rows, rows.variances, mesh.edges));
  return mesh;
}

std::array<Mesh, 2> split(Mesh mesh, const ColumnRows& rows, double place) {
  Vector &edges = mesh.edges, &counts = mesh.counts;
  Index k = std::lower_bound(edges.begin(), edges.end(), place) - edges.begin();
  k -= place - edges[k - 1] < edges[k] - place;
  const double both = counts[k - 1] + counts[k];
  edges[k] = place;
  counts[k - 1] = std::min(rows.between(edges[k - 1], place), both);
  counts[k] = both - counts[k - 1];
  const auto cells = [&](Index from, Index to) {
    return Mesh{{edges.begin() + from, edges.begin() + to + 1},
                {counts.begin() + from, counts.begin() + to},
                {mesh.trust.begin() + from, mesh.trust.begin() + to}};
  };
  return {cells(0, k), cells(k, mesh.size())};
}

}  // namespace itl::density
