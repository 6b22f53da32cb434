#include "density/column/estimate.hpp"

#include <cmath>

#include "density/column/edges.hpp"
#include "density/column/search.hpp"
#include "density/tuning.hpp"

namespace itl::density {
namespace {

constexpr double kFaintShare = 1e-3;  // A fit with less of the best one's weight is left out.
constexpr double kCyclesPerCell = 4e3;
constexpr double kEmptyRows = 0.5;  // A piece with fewer gets no kernel.
constexpr double kEdgeRise = 0.01;  // The run of a jump, in distances between knots.

// The axis along which the kernels are Gaussian: the data's own, or the logarithm of the distance
// from a pole that lies `gap` below the lowest edge.
struct Axis {
  double lowest = 0, gap = kInfinity;

  bool is_logarithmic() const { return gap < kInfinity; }
  double at(double x) const { return is_logarithmic() ? std::log(x - lowest + gap) : x; }
  double stretch(double x) const { return is_logarithmic() ? 1 / (x - lowest + gap) : 1; }
};

// The pole spaces three quantiles evenly. A far one would change nothing.
std::vector<Axis> axes_for(const Mesh& mesh) {
  const double median = mesh.quantile(0.5), reach = median - mesh.edges[0];
  const double below = median - mesh.quantile(0.05), above = mesh.quantile(0.95) - median;
  const double pole = below / (above - below) * above;
  if (!(pole > 0 && exceeds(kFarthestPole * reach, pole))) return {Axis{}};
  return {Axis{}, Axis{mesh.edges[0], std::max(pole - reach, mesh.width(0))}};
}

// One row's worth of a Cauchy density, which keeps an isolated row from needing a kernel.
double background_at(double x, const ColumnRows& rows) {
  const double z = (x - rows.centre) / rows.spread;
  return std::max(1 / (kPi * rows.spread) / (1 + z * z), 1e-306);
}

Cells cells_on(const Axis& axis, const Mesh& mesh, const ColumnRows& rows) {
  Cells cells;
  cells.size = mesh.size();
  cells.low = axis.at(mesh.edges.front()), cells.high = axis.at(mesh.edges.back());
  for (Index b = 0; b < mesh.size(); ++b) {
    const double width = mesh.width(b), middle = mesh.middle(b);
    cells.middles.push_back(axis.at(middle));
    cells.widths.push_back(width * axis.stretch(middle));
    cells.counts.push_back(mesh.counts[b]);
    cells.background.push_back(std::max(width * background_at(middle, rows), 1e-60));
    cells.narrowest.push_back(std::max(width, rows.narrowest_at(middle)) * axis.stretch(middle));
  }
  const Index padded = round_up(cells.size, kMaxLanes);
  cells.middles.resize(padded, double{cells.middles.back()});
  cells.widths.resize(padded, 0.0), cells.counts.resize(padded, 0.0);
  cells.background.resize(padded, 1.0);
  return cells;
}

Vector knots_of(const Mesh& mesh) {
  Vector knots;
  for (Index b = 0; b < mesh.size(); ++b) {
    for (Index k = 0; k < kKnotsPerCell; ++k) {
      knots.push_back(mesh.edges[b] + mesh.width(b) / kKnotsPerCell * k);
    }
  }
  knots.push_back(mesh.edges.back());
  return knots;
}

std::vector<KernelSpan> spans_of(const Candidate& candidate) {
  const Cells& cells = candidate.fit.cells();
  std::vector<KernelSpan> spans;
  for (const Kernel& kernel : candidate.fit.kernels()) {
    spans.push_back({cells.find(kernel.origin - kernel.unit),
                     cells.find(kernel.origin + kernel.unit), candidate.costs[spans.size()]});
  }
  return spans;
}

Piece averaged_fits(const Mesh& mesh, const ColumnRows& rows, Context& context) {
  const Vector knots = knots_of(mesh);
  const Vector zeros(knots.size(), 0.0);
  Heights result{knots, zeros, zeros};
  for (Index k = 0; k < length(knots); ++k) result.heights[k] = background_at(knots[k], rows);
  if (exceeds(kEmptyRows, total(mesh.counts))) return {mesh, result, {}};

  const std::vector<Axis> axes = axes_for(mesh);
  std::vector<Cells> cells(axes.size());
  std::vector<std::vector<Candidate>> found(axes.size());
  context.parallel_for(length(axes), kCyclesPerCell * mesh.size(), [&](Index a, int) {
    found[a] = search_kernels(cells[a] = cells_on(axes[a], mesh, rows), context);
  });
  const Candidate* best = &found[0][0];
  for (const auto& candidates : found) {
    for (const Candidate& candidate : candidates) {
      if (candidate.criterion > best->criterion) best = &candidate;
    }
  }

  Vector heights = zeros;
  double sum = 0;
  for (Index a = 0; a < length(axes); ++a) {
    Vector places = knots, stretches = knots;
    for (Index k = 0; k < length(knots); ++k) {
      places[k] = axes[a].at(knots[k]), stretches[k] = axes[a].stretch(knots[k]);
    }
    for (const auto& [fit, criterion, costs] : found[a]) {
      const double weight = std::exp((criterion - best->criterion) / kTemper);
      if (!(weight > kFaintShare)) continue;
      sum += weight;
      Vector own = zeros;
      for (const Kernel& kernel : fit.kernels()) add_heights(kernel, weight, places, own.data());
      const Vector leverages = fit.leverages();
      for (Index k = 0; k < length(knots); ++k) {
        const double leverage = leverages[std::min(k / kKnotsPerCell, mesh.size() - 1)];
        heights[k] += own[k] * stretches[k];
        result.own_shares[k] += own[k] * stretches[k] * std::min(leverage, 1.0);
      }
    }
  }
  for (Index k = 0; k < length(knots); ++k) {
    result.heights[k] += heights[k] / sum;
    result.own_shares[k] /= sum * result.heights[k];
  }
  return {mesh, std::move(result), spans_of(*best)};
}

// Cuts the mesh at each inner edge for which separate fits on both sides are worth their cost.
std::vector<Piece> pieces_of(const Mesh& mesh, const ColumnRows& rows, Context& context) {
  std::vector<Piece> pieces;
  pieces.push_back(averaged_fits(mesh, rows, context));
  for (Index k = 0; k < length(pieces) && length(pieces) < kMostPieces;) {
    const Piece& whole = pieces[k];
    std::vector<Piece> sides;
    double gain = whole.cost() - kEdgeCost;
    if (const std::optional<double> edge = likely_edge(rows, whole)) {
      for (const Mesh& cells : split(whole.mesh, rows, *edge)) {
        const Piece& side = sides.emplace_back(averaged_fits(cells, rows, context));
        gain += log_likelihood(cells, side.estimate) - log_likelihood(cells, whole.estimate) -
                side.cost();
      }
    }
    if (sides.empty() || !(gain > 0)) {
      ++k;
      continue;
    }
    pieces[k] = std::move(sides[0]);
    pieces.insert(pieces.begin() + k + 1, std::move(sides[1]));
  }
  return pieces;
}

Heights joined(std::vector<Piece> pieces) {
  Heights all;
  for (auto& [mesh, estimate, kernels] : pieces) {
    // The two heights at an edge need a knot each.
    if (const Index n = length(all.knots); n > 0) {
      all.knots[n - 1] -= kEdgeRise * (all.knots[n - 1] - all.knots[n - 2]);
    }
    for (const auto part : {&Heights::knots, &Heights::heights, &Heights::own_shares}) {
      (all.*part).insert((all.*part).end(), (estimate.*part).begin(), (estimate.*part).end());
    }
  }
  return all;
}

// Where the table ends. A bound is taken if chance explains the gap to it.
double end_of(const ColumnRows& rows, bool upper, double bound) {
  const double extreme = upper ? rows.values.back() : rows.values.front();
  const double margin = rows.margin(upper);
  if (!exceeds(std::abs(bound - extreme), margin + kNearBound * rows.spacing(upper))) return bound;
  return extreme + (upper ? margin : -margin);
}

Heights fitted_heights(const ColumnRows& rows, double low, double high, Context& context) {
  const Mesh mesh = mesh_of(rows, end_of(rows, false, low), end_of(rows, true, high));
  return joined(pieces_of(mesh, rows, context));
}

Heights mirrored_heights(ColumnRows rows, double low, double high, Context& context) {
  rows.mirror();
  Heights estimate = fitted_heights(rows, -high, -low, context);
  for (Vector* part : {&estimate.knots, &estimate.heights, &estimate.own_shares})
    std::reverse(part->begin(), part->end());
  estimate.knots = scaled(std::move(estimate.knots), -1);
  return estimate;
}

Heights mean_of(const Heights& one, const Heights& other) {
  Heights mean;
  std::set_union(one.knots.begin(), one.knots.end(), other.knots.begin(), other.knots.end(),
                 std::back_inserter(mean.knots));
  mean.heights = mean.own_shares = Vector(mean.knots.size(), 0.0);
  for (const Heights* own : {&one, &other}) {
    const Vector& knots = own->knots;
    for (Index k = 0, j = 0; k < length(mean.knots); ++k) {
      while (j + 2 < length(knots) && knots[j + 1] <= mean.knots[k]) ++j;
      const double share = (mean.knots[k] - knots[j]) / (knots[j + 1] - knots[j]);
      for (const auto part : {&Heights::heights, &Heights::own_shares})
        (mean.*part)[k] += ((1 - share) * (own->*part)[j] + share * (own->*part)[j + 1]) / 2;
    }
  }
  return mean;
}

// The fit runs from the shorter tail to the longer, so that a column and its negative get the same
// estimate. If neither is longer, it runs both ways.
Heights oriented_heights(const ColumnRows& rows, double low, double high, Context& context) {
  double lean = 0;
  for (Index i = 0; i < length(rows.values); ++i) {
    const double distance = rows.values[i] - rows.centre;
    lean += rows.counts[i] * std::clamp(distance, -5 * rows.spread, 5 * rows.spread);
  }
  const double tie = kTie * rows.spread * total(rows.counts);
  if (lean < -tie) return mirrored_heights(rows, low, high, context);
  const Heights estimate = fitted_heights(rows, low, high, context);
  return lean > tie ? estimate : mean_of(estimate, mirrored_heights(rows, low, high, context));
}

// The table of the rest, with the mass that the atoms and the tails leave to it.
CurveParts tabulate(const ColumnRows& rows, double low, double high, Context& context) {
  Heights estimate = oriented_heights(rows, low, high, context);

  CurveParts parts;
  parts.knots = std::move(estimate.knots);
  for (const double height : estimate.heights) parts.logs.push_back(std::log(height));
  const double rest = std::max(1 - total(rows.atom_shares), 0.5 / rows.observations);
  const double shift = std::log(rest / table_mass(parts.knots, parts.logs));
  for (Index k = 0; k < length(parts.knots); ++k) {
    const double others =
        std::max(estimate.heights[k] * (1 - estimate.own_shares[k]),
                 std::min(background_at(parts.knots[k], rows), estimate.heights[k]));
    parts.logs[k] += shift;
    parts.held_out_logs.push_back(std::log(others) + shift);
  }
  for (const Index k : {Index{0}, length(parts.knots) - 1}) {
    const double scale = kTailRows / rows.observations / std::exp(parts.logs[k]);
    const double widest = std::max(std::abs(parts.knots[k] - rows.centre), rows.spread);
    parts.tail_scales.push_back(std::clamp(scale, 1e-300, widest));
  }
  parts.extremes = {rows.extreme(false), rows.extreme(true)};
  return parts;
}

}  // namespace

CurveParts estimate_column(Columns values, const stats::Amounts& amounts, double low, double high,
                           Context& context) {
  ColumnRows rows = read_rows(std::move(values), amounts, Repeats::kAtoms, context);
  CurveParts parts = tabulate(rows, low, high, context);
  parts.bounds = {low, high};
  parts.atoms = std::move(rows.atoms), parts.atom_masses = std::move(rows.atom_shares);
  parts.atom_width = std::max(kAtomSteps * rows.step, kAtomSpreads * rows.scale);
  parts.step = rows.step, parts.observations = rows.observations;
  return parts;
}

}  // namespace itl::density
