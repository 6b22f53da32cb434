// Moves between widths, and the directions in which the solvers make them.
//
// A step is laid out like the width. It multiplies the width from the right by a matrix with
// exp(step) on the diagonal and the step itself below, so it has no units.
#pragma once

#include <deque>
#include <vector>

#include "bandwidth/likelihood.hpp"

namespace itl::bandwidth {

using Step = Vector;

Width moved(const Width& width, const Step& step);

// The criterion's derivative with respect to a step.
Step gradient_of(const Width& width, const Evaluation& at);

// Eq. 10. A diagonal entry falls towards -inf where the scatter is singular.
Step fixed_point_step(const Width& width, const Evaluation& at);

// An ascent step from the gradient and Hessian, at most `radius` long in each entry.
Step newton_step(const Width& width, const Step& gradient, const std::vector<double>& hessian,
                 double radius);

// Limited-memory BFGS, for where the Hessian costs too much.
class QuasiNewton {
 public:
  void learn(const Step& step, const Step& gradient_before, const Step& gradient_after);
  Step step(const Width& width, const Step& gradient, double radius) const;

 private:
  struct Secant {
    Step step, fall;  // The gradient fell by `fall` over `step`.
    double curvature;
  };
  std::deque<Secant> secants_;
};

}  // namespace itl::bandwidth
