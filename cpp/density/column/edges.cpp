#include "density/column/edges.hpp"

#include <cmath>

#include "density/tuning.hpp"

namespace itl::density {
namespace {

// Rows that lie evenly over a width.
struct Block {
  double rows, width;

  double rate() const { return rows / width; }
  double log_likelihood() const { return rows > 1e-9 ? rows * (std::log(rate()) - 1) : 0; }
};

double cell_log_likelihood(const Mesh& mesh, Index cell, double height) {
  return mesh.counts[cell] * std::log(height) - height * mesh.width(cell);
}

// The cells within `reach` of one that may hold an edge.
struct Surroundings {
  Index cell, reach;
};

class EdgeScan {
 public:
  EdgeScan(const ColumnRows& rows, const Piece& piece)
      : rows_(rows), piece_(piece), mesh_(piece.mesh) {
    for (Index b = 0; b < mesh_.size(); ++b) {
      const double height = piece.estimate.heights[kKnotsPerCell * b + kKnotsPerCell / 2];
      counts_.push_back(counts_.back() + mesh_.counts[b]);
      fitted_.push_back(fitted_.back() + cell_log_likelihood(mesh_, b, height));
    }
  }

  std::optional<double> run() {
    for (Index reach = 2; 2 * reach < mesh_.size(); reach *= 2) {
      for (Index cell = reach; cell + reach < mesh_.size(); ++cell) {
        if (may_jump({cell, reach})) try_places({cell, reach});
      }
    }
    return found_;
  }

 private:
  Block block(Index from, Index to) const {
    return {counts_[to] - counts_[from], mesh_.edges[to] - mesh_.edges[from]};
  }

  double gain(Surroundings at, double stepped) const {
    const double smooth = fitted_[at.cell + at.reach + 1] - fitted_[at.cell - at.reach];
    return stepped - smooth + piece_.cost_within(at.cell - at.reach, at.cell + at.reach);
  }

  bool may_jump(Surroundings at) const {
    const auto [cell, reach] = at;
    const Block left = block(cell - reach, cell), right = block(cell + 1, cell + reach + 1);
    const auto [low, high] = std::minmax({left.rate(), right.rate()});
    if (!exceeds(high, kLeastJump * low)) return false;
    if (exceeds(kEdgeSpan * rows_.narrowest_at(mesh_.middle(cell)),
                std::min(left.width, right.width)))
      return false;
    const double sides = left.log_likelihood() + right.log_likelihood();
    return gain(at, sides + block(cell, cell + 1).log_likelihood()) > 0;
  }

  // An edge lies one spacing past the last row of the denser side, or halfway to the next row.
  void try_places(Surroundings at) {
    const auto [cell, reach] = at;
    const Vector& x = rows_.values;
    const double from = mesh_.edges[cell - reach], to = mesh_.edges[cell + reach + 1];
    const double low = mesh_.edges[cell], high = mesh_.edges[cell + 1];
    const double left = block(cell - reach, cell).rate();
    const double right = block(cell + 1, cell + reach + 1).rate();
    const double margin = std::max(1 / std::max(left, right), rows_.step_at(low) / 2);
    const double all = block(cell - reach, cell + reach + 1).rows;
    const Index first = std::lower_bound(x.begin(), x.end(), low - margin) - x.begin();
    std::optional<double> below;
    for (Index i = std::max<Index>(first, 1); i < length(x) && x[i - 1] < high + margin; ++i) {
      if (below) *below += rows_.counts[i - 1];
      const double past = std::min(margin, (x[i] - x[i - 1]) / 2);
      const double place = left > right ? x[i - 1] + past : x[i] - past;
      if (place < low || place >= high) continue;
      if (!below) below = block(cell - reach, cell).rows + rows_.between(low, place);
      const double gained = gain(at, Block{*below, place - from}.log_likelihood() +
                                         Block{all - *below, to - place}.log_likelihood());
      if (exceeds(gained, best_)) best_ = gained, found_ = place;
    }
  }

  const ColumnRows& rows_;
  const Piece& piece_;
  const Mesh& mesh_;
  Vector counts_{0}, fitted_{0};  // The rows before each cell, and their log likelihood.
  double best_ = kEdgeGain;
  std::optional<double> found_;
};

}  // namespace

double Piece::cost_within(Index first, Index last) const {
  double sum = 0;
  for (const KernelSpan& span : kernels)
    sum += first <= span.first && span.last <= last ? span.cost : 0;
  return sum;
}

std::optional<double> likely_edge(const ColumnRows& rows, const Piece& piece) {
  return EdgeScan(rows, piece).run();
}

double log_likelihood(const Mesh& mesh, const Heights& estimate) {
  const Vector &knots = estimate.knots, &heights = estimate.heights;
  double sum = 0;
  for (Index b = 0, k = 0; b < mesh.size(); ++b) {
    const double middle = mesh.middle(b);
    while (k + 2 < length(knots) && knots[k + 1] <= middle) ++k;
    const double share = (middle - knots[k]) / (knots[k + 1] - knots[k]);
    const double height = (1 - share) * heights[k] + share * heights[k + 1];
    sum += cell_log_likelihood(mesh, b, height);
  }
  return sum;
}

}  // namespace itl::density
