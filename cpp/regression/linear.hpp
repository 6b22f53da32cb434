// Dense linear algebra on tall matrices. No result depends on the number of threads.
#pragma once

#include <vector>

#include "infra/buffer.hpp"
#include "infra/parallel.hpp"

namespace itl::regression {

using Vector = std::vector<double>;

double dot(const Vector& a, const Vector& b);
double total(const Vector& values);
Vector squared_norms(const Columns& x);  // Of the rows.

Vector times(const Columns& x, const Vector& v, Context& context);             // X v
Columns times(const Columns& x, const Columns& right, Context& context);       // X R
Vector transposed_times(const Columns& x, const Vector& v, Context& context);  // Xᵀ v
Columns gram(const Columns& x, const Vector& weights, Context& context);       // Xᵀ W X, lower half

// A matrix B of full column rank such that X B spans what X does and (X B)ᵀ W (X B) = I.
Columns whitening(const Columns& x, const Vector& weights, Context& context);

// A Gram matrix's factor. A trace of damping leaves the directions that no row informs unmoved.
class Cholesky {
 public:
  explicit Cholesky(const Columns& lower_half);

  // False if the matrix has a negative eigenvalue, and so needed more than a trace.
  bool is_definite() const { return definite_; }
  Vector solve(Vector right) const;
  Columns inverse() const;  // Of the lower triangular factor.
  // xᵀ G⁻¹ x for each row x; infinite if it points in an uninformed direction.
  Vector leverages(const Columns& rows, Context& context) const;

 private:
  Columns factor_;
  double damping_;
  bool definite_ = true;
};

}  // namespace itl::regression
