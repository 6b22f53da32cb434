// Local planes at one set of widths, from the engine's sums.
//
// At a place x, with k_j = w_j exp(-|(x - x_j) / h|² / 2), the value m and the slopes g minimise
//
//   Σ_j k_j (y_j - m - g · (x - x_j))² + λ (a (m - m')² + b Σ_c (span_c (g_c - g'_c))²),
//
// which draws them towards another plane, m' and g', with the strength λ. Let e_j be what is left
// of 1 after the same regression on x - x_j. The precision p = Σ_j k_j e_j² + λ a is the number of
// rows at x itself that would tell as much, and the leverage is 1 / p. A local constant has no g.
#pragma once

#include "engine/engine.hpp"
#include "regression/local/scales.hpp"

namespace itl::regression::local {

// a and b, in rows.
inline constexpr double kValuePrior = 0.2;
inline constexpr double kSlopePrior = 0.4;

struct Planes {
  Vector values, leverages;
  Columns slopes, tilts;  // g, and the coefficients of 1's regression.
};

// Where to fit.
struct Queries {
  Columns places;
  Vector weights{}, sums{};  // Empty, or a weight and its weighted target to leave out at each.
  bool are_sites = false;    // All of them, in order.

  Queries subset(const std::vector<Index>& positions) const;
};

// The sums of k_j times 1, z and z zᵀ, and of k_j y_j times 1 and z, where z = (x - x_j) / h.
struct Moments {
  Columns of_weights, of_targets;
  Vector widths;
};

struct Prior {
  const Planes& planes;
  Vector strengths;  // λ at each place.
  Vector spans;      // By column.
};

// Keeps references to the layout and the scale.
class Smoother {
 public:
  // Precisions far below `least_precision` are not resolved.
  Smoother(const Layout& layout, const Scale& scale, const Vector& weights, const Vector& means,
           double least_precision = kValuePrior);

  const Layout& layout() const { return layout_; }
  const Scale& scale() const { return scale_; }
  const Columns& places() const { return scale_.places; }
  const double* weights() const { return weights_.weights().col(0); }
  const double* weighted_targets() const { return targets_.weights().col(0); }

  // Widths are by column. No widths mean k_j = w_j, which is least squares on all rows.
  Moments moments(const Queries& queries, const Vector& widths, Context& context) const;
  // A null prior is λ = 0. Where that leaves no fit, the value is 0 and the leverage is huge.
  Planes solve(const Moments& moments, const Prior* prior, Context& context) const;

  // How far the rows that inform a slope lie from x: the width, or the column's deviation if less.
  Vector spans(const Vector& widths) const;

 private:
  Columns sums_of(const engine::Engine& engine, const Queries& queries, const Vector& widths,
                  bool second_order, Context& context) const;
  Moments global_moments(const Columns& places) const;

  const Layout& layout_;
  const Scale& scale_;
  engine::Engine weights_, targets_;
  double floor_;
};

// Each site, without one observation of its own.
Queries left_out_queries(const Scale& scale, const Sites& sites);

// The gradient, in the logarithms of the widths, of Σ_i by_precision[i] p_i + by_value[i] m_i over
// the planes at these sites, under a fixed prior. It visits every pair: the engine's terms would
// need a third factor, and there would be a number of them that grows as the cube of the columns.
Vector width_gradient(const Smoother& smoother, const std::vector<Index>& sites,
                      const Vector& widths, const Planes& fits, const Vector& by_precision,
                      const Vector& by_value, Context& context);

}  // namespace itl::regression::local
