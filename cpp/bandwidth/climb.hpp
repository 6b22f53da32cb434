// The solvers, which climb a criterion from a starting width to a local maximum.
#pragma once

#include <functional>
#include <vector>

#include "bandwidth/likelihood.hpp"

namespace itl {

enum class Solver { kNewton, kFixedPoint };

struct ClimbOptions {
  Solver solver = Solver::kNewton;
  double tol = 1e-8;  // On the relative change of the width.
  Index max_passes = 500;
  // Sees each width that the climb reaches, and may end the climb by throwing.
  std::function<void(const Width&, const Evaluation&)> inspect;
};

struct Climb {
  std::vector<Width> history;  // The start, then each accepted width; the last is the result.
  double value = 0;            // The criterion at the result.
  Index passes = 0;            // Over the pairs.
  bool converged = false;
};

Climb climb(Criterion& criterion, const Width& start, const ClimbOptions& options,
            Context& context);

}  // namespace itl
