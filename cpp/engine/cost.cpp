// The constants were fitted to timings of each algorithm alone on an AMD Zen 5, from 100 to 10⁶
// rows. The "auto" cases of bench/suites/fast_sums.py check the choices that follow from them.
#include "engine/cost.hpp"

#include <cmath>

#include "engine/grid_sums.hpp"
#include "engine/sampling.hpp"
#include "engine/tree.hpp"

namespace itl {
namespace {

// Vector work, measured with 8 lanes, on this instruction set. Narrower ones also lack the
// instructions that make exp cheap.
constexpr double kPerVector = simd::kLanes == 8 ? 1 : simd::kLanes == 4 ? 2 : 5;
constexpr double kPerExp = simd::kLanes == 8 ? 0.7 : simd::kLanes == 4 ? 2 : 6;
constexpr double kPerMultiplyAdd = kPerVector / 13;

constexpr double kGridSetup = 25e3, kTreeSetup = 15e3;

// For each of a few targets, the share of a sample of the sources that lies within `radius`.
std::vector<double> sampled_shares(const Columns& sources, const Query& query, double radius,
                                   double budget) {
  const Columns& targets = query.targets ? *query.targets : sources;
  const Index dims = sources.cols(), rows = std::min<Index>(targets.rows(), 24);
  const double affordable = budget / (dims * (4 + rows * 0.2 * kPerVector));
  const Index count =
      std::min(sources.rows(), static_cast<Index>(std::clamp(affordable, 32.0, 16384.0)));
  std::vector<Index> picks(count);
  for (Index j = 0; j < count; ++j) picks[j] = scattered(rows + j, sources.rows());
  const Columns sample = sources.gather(picks.data(), count);
  std::vector<double> shares, squares(count);
  for (Index i = 0; i < rows; ++i) {
    std::fill(squares.begin(), squares.end(), 0.0);
    const Index row = scattered(i, targets.rows());
    for (Index a = 0; a < dims; ++a) {
      const double y = targets(row, a), scale = 1 / query.widths[a], *x = sample.col(a);
      for (Index j = 0; j < count; ++j) squares[j] += (y - x[j]) * scale * ((y - x[j]) * scale);
    }
    Index within = 0;
    for (Index j = 0; j < count; ++j) within += squares[j] < radius * radius;
    shares.push_back(1.0 * within / count);
  }
  return shares;
}

}  // namespace

double exact_cycles(const Columns& sources, const Columns& weights, const Query& query) {
  const double n = sources.rows(), pairs = query.targets ? n * query.targets->rows() : n * n / 2;
  const double terms = length(query.terms), dims = sources.cols();
  const double reduction = std::max<Index>(1, weights.cols()) * (0.15 + 0.3 * (terms - 1));
  return pairs * (kPerExp + kPerVector * (0.08 * dims + reduction * (query.targets ? 0.6 : 1)));
}

bool far_field_pays(Index targets, Index sources, Index dims) {
  const double per_point = dims == 1 ? 25 : 70;
  return 1.0 * targets * sources > per_point * (targets + sources) + 3000;
}

FastCosts::FastCosts(Index dims, Index terms, Index sources, double rtol)
    : dims_(dims),
      sources_(sources),
      radius_(std::sqrt(2 * std::log(sources / rtol)) * 0.95),
      ball_(dims == 1   ? 2 * radius_
            : dims == 2 ? kPi * radius_ * radius_
                        : 4.19 * std::pow(radius_, 3)),
      tree_pair_(kPerExp + kPerVector * (0.15 * dims + 0.2 * terms) + 0.6) {
  const Index d = std::min(dims, kMostGridDims);
  const double size = chebyshev::tensor_size(d), order = chebyshev::order(d);
  const double offsets =
      2 * std::ceil(Stencil::range_for(sources, rtol) / Stencil::side_for(d, rtol)) + 1;
  const double routes = terms + (d - 1) * (1 + terms) / 2.0;
  grid_source_ = size * kPerMultiplyAdd + (d == 1 ? 1 : 20);
  grid_target_ = terms * size * kPerMultiplyAdd + 4 * d;
  grid_cell_ = offsets * routes * (size * order * kPerMultiplyAdd + 15) + 600 * d;
}

double FastCosts::tree_building(bool sorted) const {
  const double levels = std::max(std::log2(sources_ / Tree::kLeafSize), 0.0);
  return kTreeSetup + sources_ * (sorted ? 2 : levels * (4 + dims_));
}

double FastCosts::tree_row(double neighbours) const {
  // The leaves that touch a ball stick out of it, by more the more axes there are.
  const double leaf = 0.7 * Tree::kLeafSize, power = std::min(dims_, 12.0);
  const double visited =
      std::pow(std::pow(neighbours, 1 / power) + std::pow(leaf, 1 / power), power);
  return 15 * std::log2(sources_ + 1) + std::min(visited, sources_) * tree_pair_;
}

double FastCosts::unpruned_row() const { return sources_ * (tree_pair_ - 0.5); }

double FastCosts::binning(Index points, bool sorted) const {
  return sorted ? 0 : points * (10 + 6 * dims_);
}

Plan plan_for(const Columns& sources, const Columns& weights, bool sorted, bool reused,
              const Query& query, const SumOptions& options) {
  if (options.method == Method::kExact) return {Plan::kExact, 0};
  const double exact =
      options.method == Method::kAuto ? exact_cycles(sources, weights, query) : kInfinity;
  if (exact < kGridSetup) return {Plan::kExact, 0};

  const Index n = sources.rows(), m = query.targets ? query.targets->rows() : n;
  const Index dims = sources.cols(), columns = std::max<Index>(weights.cols(), 1);
  const FastCosts costs(dims, length(query.terms), n, options.rtol);
  const double building = costs.tree_building(sorted) / (reused ? 16 : 1);
  const double least_tree_rows = building / costs.unpruned_row();
  const double least_tree = building + columns * m * costs.tree_row(0);
  const double least_grid = dims > kMostGridDims
                                ? kInfinity
                                : kGridSetup + costs.binning(n, sorted) +
                                      (query.targets ? costs.binning(m, false) : 0) +
                                      columns * (n * costs.grid_source() + costs.grid_cell(m));
  if (exact < std::min(least_tree, least_grid)) return {Plan::kExact, 0};

  // The rest depends on how crowded the targets' neighbourhoods are.
  const double budget = 0.02 * std::min(least_tree, least_grid);
  const std::vector<double> shares = sampled_shares(sources, query, costs.radius(), budget);
  const double cell_volume =
      dims > kMostGridDims ? 0 : std::pow(Stencil::side_for(dims, options.rtol), dims);
  double tree = building, grid = least_grid, left_to_tree = 0;
  for (const double share : shares) {
    const double rows = 1.0 * columns * m / length(shares), by_tree = costs.tree_row(share * n);
    const double cell_mates = std::max(share * m * cell_volume / costs.ball(), 1.0);
    // Where the ball holds most of the data, it says little about how tightly they are packed.
    const double by_grid = costs.grid_cell(0) / cell_mates * (1 - share * share);
    tree += rows * by_tree;
    grid += rows * (std::min(by_tree, by_grid) + 200 * dims / cell_mates);
    left_to_tree += by_tree < by_grid;
  }
  if (left_to_tree > 0) grid += building;
  const Plan::Algorithm fast = grid < tree ? Plan::kGrid : Plan::kTree;
  return {exact < std::min(tree, grid) ? Plan::kExact : fast, least_tree_rows};
}

}  // namespace itl
