// The distribution function of a density estimate in one column.
#pragma once

#include <array>
#include <vector>

#include "infra/parallel.hpp"
#include "infra/vectors.hpp"
#include "reflection/images.hpp"

namespace itl::density {

// The weighted mean of Φ((y - x[n]) / width), to relative accuracy far into the lower tail.
class Cumulative {
 public:
  // `x` is ascending; no weights are all 1.
  Cumulative(Vector x, Vector weights, double width);

  // Of the estimate that is folded into `bounds`. The targets may be infinite.
  void evaluate(const double* targets, Index count, const reflection::Bounds& bounds, double* out,
                Context& context) const;

 private:
  static constexpr int kOrder = 22;
  using Moments = std::array<double, kOrder>;

  // Neighbouring points that span at most half a width.
  struct Group {
    Index begin, end;
    double before;  // The weight of all earlier groups.
    Index moments;  // Its place in moments_, or -1 if it is too small to need any.
  };

  double weight(Index i) const { return weights_.empty() ? 1 : weights_[i]; }
  Moments moments_of(Index begin, Index end) const;
  double of_group(const Group& group, double y) const;
  // The sum, not the mean. It needs no more digits than a sum with `beside` has.
  double at(double y, double beside = 0) const;
  double folded_at(double y, const reflection::Bounds& bounds) const;

  Vector x_, weights_;
  double width_, total_ = 0;
  std::vector<Group> groups_;
  std::vector<Moments> moments_;
};

}  // namespace itl::density
