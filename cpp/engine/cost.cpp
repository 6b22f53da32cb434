// The constants were fitted to timings of each algorithm alone on an AMD Zen 5, from 100 to 10⁶
// rows. The "auto" cases of bench/suites/fast_sums.py check the choices that follow from them.
#include "engine/cost.hpp"

#include <cmath>

#include "engine/crowding.hpp"
#include "engine/grid_sums.hpp"
#include "engine/tree.hpp"

namespace itl {
namespace {

// Vector work, measured with 8 lanes, on this instruction set. Narrower ones also lack the
// instructions that make exp cheap.
constexpr double kPerVector = simd::kLanes == 8 ? 1 : simd::kLanes == 4 ? 1.6 : 3.5;
constexpr double kPerExp = simd::kLanes == 8 ? 0.8 : simd::kLanes == 4 ? 2.4 : 7;
constexpr double kPerMultiplyAdd = 1.0 / (simd::kLanes == 8 ? 13 : simd::kLanes == 4 ? 7 : 3);

constexpr double kGridSetup = 15e3, kTreeSetup = 2e3;
// Parts of the fast path run on one thread, where the exact one has none that do.
constexpr double kGridHandicaps[] = {1.1, 1.15, 1.5};
// Beyond this many kernel widths from every source, an exact sum is redone in the log domain.
constexpr double kUnderflowRadius = 36;

}  // namespace

double exact_cycles(const Columns& sources, const Columns& weights, const Query& query) {
  const double n = sources.rows(), pairs = query.targets ? n * query.targets->rows() : n * n / 2;
  const double terms = length(query.terms), dims = sources.cols();
  const double reduction = std::max<Index>(1, weights.cols()) * (0.18 + 0.45 * (terms - 1));
  return pairs * (kPerExp + kPerVector * (0.17 * dims + reduction * (query.targets ? 0.7 : 1)));
}

bool far_field_pays(Index targets, Index sources, Index dims) {
  const double per_point = dims == 1 ? 25 : 70;
  return 1.0 * targets * sources > per_point * (targets + sources) + 3000;
}

FastCosts::FastCosts(Index dims, Index terms, Index sources, double rtol)
    : dims_(dims),
      sources_(sources),
      radius_(std::sqrt(2 * std::log(sources / rtol)) * 0.95),
      levels_(std::max(std::log2(sources_ / Tree::kLeafSize) + 0.5, 0.0)),
      tree_pair_(kPerExp + kPerVector * (0.3 + 0.19 * dims + 0.4 * terms) + 0.6) {
  const Index d = std::min(dims, kMostGridDims);
  const double size = chebyshev::tensor_size(d), order = chebyshev::order(d);
  const double offsets =
      2 * std::ceil(Stencil::range_for(sources, rtol) / Stencil::side_for(d, rtol)) + 1;
  const double routes = terms + (d - 1) * (1 + terms) / 2.0;
  grid_source_ = size * kPerMultiplyAdd + (d == 1 ? 1 : 15);
  grid_target_ = terms * size * kPerMultiplyAdd + 4 * d;
  grid_cell_ = offsets * routes * (size * order * kPerMultiplyAdd + 15) + 1100;
}

double FastCosts::ball_volume(double radius) const {
  return (dims_ == 1 ? 2 : dims_ == 2 ? kPi * radius : 4 * kPi / 3 * radius * radius) * radius;
}

double FastCosts::tree_building(bool sorted) const {
  return kTreeSetup + sources_ * (sorted ? 2 : levels_ * (8 + 2 * dims_));
}

double FastCosts::tree_row(double neighbours) const {
  // The leaves that touch a ball stick out of it, by more the more axes there are.
  const double leaf = 0.6 * Tree::kLeafSize;
  const double visited =
      std::pow(std::pow(neighbours, 1 / dims_) + std::pow(leaf, 1 / dims_), dims_);
  return 10 + levels_ * (30 + 3 * dims_) + std::min(visited, sources_) * tree_pair_;
}

double FastCosts::unpruned_row() const { return sources_ * (tree_pair_ - 0.5); }

double FastCosts::binning(Index points, bool sorted) const {
  return sorted ? 0 : points * (10 + 5 * dims_);
}

double FastCosts::survey_cell() const { return dims_ == 1 ? 700 : 3000; }

Plan plan_for(const Columns& sources, const Columns& weights, bool sorted, bool reused,
              const Query& query, const SumOptions& options) {
  if (options.method == Method::kExact) return {Plan::kExact, 0};
  // Only exact sums spread over a cluster, which may be any number of times this machine.
  if (options.method == Method::kAuto && options.remote && sources.cols() > kMostGridDims) {
    return {Plan::kExact, 0};
  }
  double exact =
      options.method == Method::kAuto ? exact_cycles(sources, weights, query) : kInfinity;
  if (exact < kGridSetup) return {Plan::kExact, 0};

  const Index n = sources.rows(), m = query.targets ? query.targets->rows() : n;
  const Index dims = sources.cols(), columns = std::max<Index>(weights.cols(), 1);
  const FastCosts costs(dims, length(query.terms), n, options.rtol);
  const double building = costs.tree_building(sorted) / (reused ? 16 : 1);
  const double unpruned = m * costs.unpruned_row();
  double tree = building + (query.targets ? m * 20 * std::log2(m / Tree::kLeafSize + 1) : 0);
  double grid =
      dims > kMostGridDims
          ? kInfinity
          : kGridSetup + costs.binning(n, sorted) + (query.targets ? costs.binning(m, false) : 0) +
                columns * (n * costs.grid_source() + costs.grid_cell(m) - costs.grid_cell(0));
  const double least = std::min(tree + columns * m * costs.tree_row(0), grid);
  if (exact + (query.floor == 0 ? unpruned : 0) < least) return {Plan::kExact, 0};

  // The rest depends on how crowded the targets' neighbourhoods are, which is worth 3% to learn.
  const double per_sample = 6 * dims + Crowding::kMostTargets * (0.3 * dims + 0.6) * kPerVector;
  const Crowding crowding(sources, query,
                          static_cast<Index>(std::clamp(0.03 * least / per_sample, 32.0, 16384.0)));
  const double rows = 1.0 * columns * m / crowding.targets();
  // A ball about as large as a cell.
  const double cell_radius =
      dims > kMostGridDims ? 0 : 0.55 * Stencil::side_for(dims, options.rtol);
  double left_to_tree = 0;
  for (Index target = 0; target < crowding.targets(); ++target) {
    const double neighbours = n * crowding.share(target, costs.radius());
    const double by_tree = costs.tree_row(neighbours);
    tree += rows * by_tree;
    if (query.floor == 0)
      exact +=
          rows * costs.unpruned_row() * std::exp(-n * crowding.share(target, kUnderflowRadius));
    if (dims > kMostGridDims) continue;
    const double cell_share = crowding.share(target, cell_radius);
    const double cells = rows / (1 + m * cell_share),
                 source_cells = rows * n / m / (1 + n * cell_share);
    grid += std::min(rows * by_tree, cells * costs.grid_cell(0)) + cells * costs.survey_cell();
    if (query.targets) grid += source_cells * (500 + costs.grid_cell(0) / 20);
    if (rows * by_tree > cells * costs.grid_cell(0)) continue;
    left_to_tree += rows;
    // Left to the tree as a target, the cell is still carried as a source if a crowd is near.
    if (dims == kMostGridDims && neighbours > 1000) grid += cells * costs.grid_cell(0) / 3;
  }
  // Some rows at the fringe are left over even when no sampled one is.
  grid += std::min(building, (left_to_tree + m / 2000.0) * costs.unpruned_row());
  grid *= kGridHandicaps[std::min(dims, kMostGridDims) - 1];
  const Plan::Algorithm fast = grid < tree ? Plan::kGrid : Plan::kTree;
  return {exact < std::min(tree, grid) ? Plan::kExact : fast, building / costs.unpruned_row()};
}

}  // namespace itl
