// Local fits at one set of widths, from the engine's sums.
//
// At a place x, with z = (x - x_j) / h and k_j = w_j exp(-|z|² / 2), let e_j be what is left of 1
// after its regression on z with the weights k. The local linear fit is then
//   sum_j k_j e_j y_j / p,  where p = sum_j k_j e_j².
// The precision p is the number of rows at x itself that would tell as much: a row there adds its
// weight to p, and its weighted target to the numerator. A local constant fit has e = 1.
#pragma once

#include "engine/engine.hpp"
#include "regression/local/layout.hpp"

namespace itl::regression::local {

struct LocalFits {
  Vector precisions, numerators;
  Vector masses;  // The sums of k, which the precisions reach where the rows lie evenly around.
  Columns of_one, of_targets;  // The coefficients of those two regressions on z, one per slope.
};

// Keeps a reference to the layout.
class Smoother {
 public:
  // Sums far below `needed`, a precision, are not resolved.
  Smoother(const Layout& layout, const Columns& places, const Vector& weights, const Vector& means,
           double needed);
  // The same rows, with other slopes.
  Smoother(const Layout& layout, const Smoother& other);

  const Layout& layout() const { return layout_; }
  const Columns& places() const { return weights_.points(); }
  const double* weights() const { return weights_.weights().col(0); }
  const double* weighted_targets() const { return targets_.weights().col(0); }
  double needed() const { return needed_; }
  const Vector& ranges() const { return ranges_; }  // By axis.

  // Widths are by column.
  LocalFits at(const Columns& queries, const Vector& widths, Context& context) const;
  // At some of the sites, in ascending order, each without itself.
  LocalFits at_sites(const std::vector<Index>& sites, const Vector& widths, Context& context) const;

  // The variance of the numerators. The weights of `noise` are those of the weighted targets. Null
  // queries are its points.
  Vector variances(const engine::Engine& noise, const Columns* queries, const Vector& widths,
                   const LocalFits& fits, Context& context) const;

 private:
  Columns sums_of(const engine::Engine& engine, const Columns* queries, bool leave_out,
                  const Vector& widths, bool second_order, Context& context) const;
  LocalFits solved(const Columns& moments, const Columns& products, const Vector& widths,
                   Context& context) const;

  const Layout& layout_;
  engine::Engine weights_, targets_;
  double needed_;
  Vector ranges_;
};

// The gradient, in the logarithms of the widths, of
//   sum_i by_precision[i] precisions[i] + by_numerator[i] numerators[i]
// for the fits that `at_sites` gave. It visits every pair: the engine's terms would need a third
// factor, and there would be a number of them that grows as the cube of the columns.
Vector width_gradient(const Smoother& smoother, const std::vector<Index>& sites,
                      const Vector& widths, const LocalFits& fits, const Vector& by_precision,
                      const Vector& by_numerator, Context& context);

}  // namespace itl::regression::local
