// Least squares on the same rows under one set of weights after another.
#pragma once

#include <optional>

#include "regression/linear/tall_matrices.hpp"

namespace itl::regression {

// Each step moves the coefficients, and their residuals with them.
class Refitter {
 public:
  // An even table's `scatter` stands for every Gram matrix. Each step is then a line search in its
  // metric, which goes most of the way.
  Refitter(const Columns& x, const std::optional<Cholesky>& scatter, Context& context)
      : x_(x), is_exact_(!scatter), factor_(scatter), context_(context) {}

  bool is_exact() const { return is_exact_; }
  const Cholesky& factor() const { return *factor_; }  // Of the last step's Gram matrix.
  void step(Vector& coefficients, Vector& residuals, const Vector& weights);

 private:
  const Columns& x_;
  bool is_exact_;
  std::optional<Cholesky> factor_;
  Context& context_;
};

}  // namespace itl::regression
