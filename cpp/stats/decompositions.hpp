// Eigen's decompositions of symmetric matrices, of which only the lower half is read.
#pragma once

#include "infra/buffer.hpp"
#include "infra/vectors.hpp"

namespace itl::stats {

// A Gram matrix's factor. A trace of damping leaves the directions that no row informs unmoved.
class Cholesky {
 public:
  // `damping` is relative to the largest diagonal entry. It is raised until the factor exists.
  explicit Cholesky(const Columns& matrix, double damping = 1e-14);

  // False if the matrix has a negative eigenvalue, and so needed more damping.
  bool is_definite() const { return definite_; }
  double damping() const { return damping_; }  // What was added to the diagonal.
  double operator()(Index row, Index col) const { return factor_(row, col); }  // For row >= col.
  Vector solve(Vector right) const;
  Columns inverse() const;
  Columns inverse_transposed() const;  // Of the lower triangular factor.

 private:
  Columns factor_;
  double largest_ = 1e-180, damping_;
  bool definite_ = true;
};

// xᵀ matrix x, for a whole symmetric matrix and an x that has `values` at `places` and 0 elsewhere.
double quadratic_form(const Columns& matrix, const std::vector<Index>& places,
                      const Vector& values);

struct LeastSquares {
  Vector coefficients;
  double squares;  // The weighted sum of the squared residuals.
};

// Minimises Σ w_i (y_i - design_i · b)² by the normal equations, for a few well-scaled columns.
LeastSquares least_squares(const Columns& design, const Vector& y, const Vector& weights);

struct SemidefiniteFactor {
  Vector lower;
  bool is_definite;
};

// Cholesky's factor of a row-major matrix whose rows may differ in scale. If the matrix is
// singular, the diagonal is nearly 0 at each row that depends on those before it.
SemidefiniteFactor semidefinite_factor(const Vector& matrix, Index size);

struct Spectrum {
  Vector values;    // Ascending.
  Columns vectors;  // Orthonormal.
};

Spectrum spectrum_of(const MatrixView& matrix);

}  // namespace itl::stats
