// Linear regression by maximum correntropy.
#pragma once

#include <vector>

#include "infra/parallel.hpp"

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
  double bandwidth = 0;
  double scale = 0;
  Index iterations = 0;
  bool converged = false;
};

// Maximises the sum of weights[i] exp(-(y[i] - x[i] · b - b0)² / 2 bandwidth²), climbing from a
// start that outliers cannot capture. All values are finite; `weights` is null or non-negative,
// and not all zero.
Fit fit(const MatrixView& x, const double* y, const double* weights, const Settings& settings,
        Context& context);

}  // namespace itl::regression
