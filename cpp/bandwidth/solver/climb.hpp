// The solvers, which climb a criterion from a starting width to a local maximum: Newton's method
// or L-BFGS within a trust region, and the width paper's fixed-point iteration.
#pragma once

#include <functional>
#include <vector>

#include "bandwidth/solver/moves.hpp"

namespace itl::bandwidth {

enum class Solver { kNewton, kFixedPoint };

// The range allowed to each entry on a width's diagonal. No entries mean no limits.
struct Limits {
  std::vector<double> lowest, highest;

  // The nearest step that stays within the limits.
  Step confine(const Width& from, Step step) const;
  Width confine(const Width& width) const;
};

// A criterion near one width.
struct Slope {
  Evaluation at;  // Only the value is needed, and the Hessian if it was asked for.
  Step gradient;
  Step safe;  // A step that never goes downhill. Empty if the criterion knows of none.
};

// What a climb maximises.
class Criterion {
 public:
  virtual bool offers_hessian() const { return false; }
  // A cheaper approximation, for the early passes. Null if there is none.
  virtual const Criterion* rough() const { return nullptr; }
  virtual Slope slope_at(const Width& width, bool with_hessian, Context& context) const = 0;

 protected:
  ~Criterion() = default;
};

struct ClimbOptions {
  Solver solver = Solver::kNewton;
  double tol = 1e-8;      // On the relative change of the width.
  double least_gain = 0;  // Newton also stops once a step promises less than this.
  Index max_passes = 500;
  // Sees each width that the climb reaches, and may end the climb by throwing.
  std::function<void(const Width&, const Evaluation&)> inspect;
  Limits limits;
  double most_aside = kInfinity;  // Newton gives up once a move sets a greater share aside.
};

struct Climb {
  std::vector<Width> history;  // The start, then each accepted width; the last is the result.
  double value = 0;            // The criterion at the result.
  double rows_aside = 0, share_aside = 0;  // As in Evaluation.
  Index passes = 0;                        // Over the pairs.
  bool converged = false;
};

// The fixed-point solver needs a criterion with safe steps.
Climb climb(const Criterion& criterion, const Width& start, const ClimbOptions& options,
            Context& context);

// Its safe step is eq. 10.
Climb climb(const Likelihood& likelihood, const Width& start, const ClimbOptions& options,
            Context& context);

}  // namespace itl::bandwidth
