// The constants were fitted to timings of each algorithm alone on an AMD Zen 5, from 100 to 10⁶
// rows. The "auto" cases of bench/speed/suites/fast_sums.py check the choices that follow from
// them.
#include "engine/cost.hpp"

#include <cmath>

#include "engine/crowding.hpp"
#include "engine/grid/cells.hpp"
#include "engine/grid/stencil.hpp"
#include "engine/tree/tree.hpp"

namespace itl::engine {
namespace {

// Vector work, measured with 8 lanes, on this instruction set. Narrower ones also lack the
// instructions that make exp cheap.
constexpr double kPerVector = simd::kLanes == 8 ? 1 : simd::kLanes == 4 ? 1.6 : 3.5;
constexpr double kPerExp = simd::kLanes == 8 ? 0.8 : simd::kLanes == 4 ? 2.4 : 7;
constexpr double kPerMultiplyAdd = 1.0 / (simd::kLanes == 8 ? 13 : simd::kLanes == 4 ? 7 : 3);

constexpr double kGridSetup = 15e3, kTreeSetup = 2e3;
constexpr double kLikelyReuses = 16;
// Parts of the fast path run on one thread, and a sample misses much of its fringe in three
// columns.
constexpr double kGridHandicaps[] = {1.1, 1.15, 1.9};
// Beyond this many kernel widths from every source, an exact sum is redone in the log domain.
constexpr double kUnderflowRadius = 36;

}  // namespace

double pair_cycles(const Columns& sources, const Columns& weights, const Query& query,
                   double rtol) {
  // From this tolerance on, single precision serves nearly all rows.
  constexpr double kSingleRtol = 1e-4;
  const bool products = sources.cols() >= kProductDims;
  const double per_axis = products ? 0.1 : 0.17, per_term = products ? 0.35 : 0.45;
  const double reduction =
      std::max<Index>(1, weights.cols()) * (0.18 + per_term * (length(query.terms) - 1));
  const double cycles =
      kPerExp + kPerVector * (per_axis * sources.cols() + reduction * (query.targets ? 0.7 : 1));
  return products && rtol >= kSingleRtol ? cycles / 2 : cycles;
}

double exact_cycles(const Columns& sources, const Columns& weights, const Query& query,
                    double rtol) {
  const double n = sources.rows(), pairs = query.targets ? n * query.targets->rows() : n * n / 2;
  return pairs * pair_cycles(sources, weights, query, rtol);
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

namespace {

// The cycles that each algorithm would take for one query.
class Estimates {
 public:
  // Starts from what the sizes alone tell, which is a lower bound on each.
  Estimates(const Columns& sources, Index columns, bool sorted, bool reused, const Query& query,
            double rtol, double exact_cycles)
      : query_(query),
        rtol_(rtol),
        n_(sources.rows()),
        m_(query.targets ? query.targets->rows() : n_),
        dims_(sources.cols()),
        columns_(columns),
        costs_(dims_, length(query.terms), n_, rtol),
        building_(costs_.tree_building(sorted) / (reused ? kLikelyReuses : 1)),
        exact_(exact_cycles),
        tree_(building_ + (query.targets ? 20 * m_ * std::log2(m_ / Tree::kLeafSize + 1) : 0)) {
    if (dims_ > kMostGridDims || query.small_terms) return;
    grid_ =
        kGridSetup + costs_.binning(n_, sorted) + (query.targets ? costs_.binning(m_, false) : 0);
    grid_ += columns * (n_ * costs_.grid_source() + m_ * costs_.grid_target());
  }

  Plan plan(const Columns& sources) {
    const double least = std::min(tree_ + columns_ * m_ * costs_.tree_row(0), grid_);
    const double most_redone = query_.floor == 0 ? m_ * costs_.unpruned_row() : 0;
    if (exact_ + most_redone < least) return {Plan::kExact, 0};

    // The rest depends on how crowded the targets' neighbourhoods are, which is worth 3% to learn.
    const double per_sample = 6 * dims_ + Crowding::kMostTargets * (0.3 * dims_ + 0.6) * kPerVector;
    const double samples = std::clamp(0.03 * least / per_sample, 32.0, 16384.0);
    const Crowding crowding(sources, query_, static_cast<Index>(samples));
    for (Index target = 0; target < crowding.targets(); ++target) add_rows_like(crowding, target);

    // Some rows at the fringe are left over even when no sampled one is.
    grid_ += std::min(building_, (left_to_tree_ + m_ / 2000) * costs_.unpruned_row());
    grid_ *= kGridHandicaps[std::min(dims_, kMostGridDims) - 1];
    const Plan::Algorithm fast = grid_ < tree_ ? Plan::kGrid : Plan::kTree;
    return {exact_ < std::min(tree_, grid_) ? Plan::kExact : fast,
            building_ / costs_.unpruned_row()};
  }

 private:
  // Adds the cost of all the rows that one sampled target stands for.
  void add_rows_like(const Crowding& crowding, Index target) {
    const double rows = columns_ * m_ / crowding.targets();
    const double neighbours = n_ * crowding.share(target, costs_.radius());
    const double by_tree = rows * costs_.tree_row(neighbours);
    tree_ += by_tree;
    if (query_.floor == 0) {
      const double isolated = std::exp(-n_ * crowding.share(target, kUnderflowRadius));
      exact_ += rows * isolated * costs_.unpruned_row();
    }
    if (grid_ == kInfinity) return;

    // A ball of this radius is about as large as a cell.
    const double cell_share = crowding.share(target, 0.55 * Stencil::side_for(dims_, rtol_));
    const double cells = rows / (1 + m_ * cell_share), by_grid = cells * costs_.grid_cell(0);
    grid_ += std::min(by_tree, by_grid) + cells * costs_.survey_cell();
    if (query_.targets) {
      const double source_cells = rows * n_ / m_ / (1 + n_ * cell_share);
      grid_ += source_cells * (500 + costs_.grid_cell(0) / 20);
    }
    if (by_tree > by_grid) return;
    left_to_tree_ += rows;
    // Left to the tree as a target, the cell is still carried as a source if a crowd is near.
    if (dims_ == kMostGridDims && neighbours > 1000) grid_ += by_grid / 3;
  }

  const Query& query_;
  double rtol_, n_, m_;
  Index dims_, columns_;
  FastCosts costs_;
  double building_, exact_, tree_, grid_ = kInfinity;
  double left_to_tree_ = 0;
};

}  // namespace

Plan plan_for(const Columns& sources, const Columns& weights, bool sorted, bool reused,
              const Query& query, const SumOptions& options) {
  const bool is_free = options.method == Method::kAuto;
  const double exact = is_free ? exact_cycles(sources, weights, query, options.rtol) : kInfinity;
  // Only exact sums spread over a cluster, which may be any number of times this machine.
  const bool spreads = is_free && options.remote && sources.cols() > kMostGridDims;
  if (options.method == Method::kExact || exact < kGridSetup || spreads) return {Plan::kExact, 0};
  const Index columns = std::max<Index>(weights.cols(), 1);
  return Estimates(sources, columns, sorted, reused, query, options.rtol, exact).plan(sources);
}

}  // namespace itl::engine
