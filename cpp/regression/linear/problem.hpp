// What a linear fit is asked, and what it answers.
#pragma once

#include <vector>

#include "infra/common.hpp"

namespace itl::regression {

struct Stopping {
  Index max_iter = 0;
  double tol = 0;  // On the fitted values' root mean square change, in units of the scale.
};

struct Settings {
  double bandwidth = 0;  // 0 chooses one.
  bool intercept = true;
  Stopping stopping;
};

struct Fit {
  std::vector<double> coefficients;  // Then the intercept.
  std::vector<double> errors;        // Their standard errors; NaN if no row is spare.
  double bandwidth = 0;
  double scale = 0;
  Index iterations = 0;
  bool converged = false;
};

}  // namespace itl::regression
