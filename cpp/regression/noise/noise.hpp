// The regressors' model of the noise. A residual r at the place x has the density
//
//   (1 - π) t_ν((r - m) / v) / v + π b(y),  where v² = σ² s(x)² + e².
//
// The first term is that of a sound row. m is the median residual, and each side of it has its own
// scale σ and degrees of freedom ν, so the noise may be normal, heavy or skewed. s is the local
// scale, and e the fit's own error there. The second term is that of a gross error, whose target y
// comes from the background of targets.hpp.
//
// The parameters are found by EM with Fisher scoring. They start from the fit at ν = 1 with no
// background, which half of the rows cannot move far.
#pragma once

#include "infra/buffer.hpp"
#include "infra/parallel.hpp"
#include "regression/noise/local_scale.hpp"
#include "regression/noise/targets.hpp"

namespace itl::regression::noise {

// Residuals may share their places, which are the rows of the covariates and of the errors.
struct Residuals {
  const Vector& values;
  Covariates covariates{};
  Vector errors{};                             // e. Empty means 0.
  const std::vector<Index>* places = nullptr;  // Of each residual. Null: it has its own.

  Index place(Index row) const { return places ? (*places)[row] : row; }
};

struct Noise {
  Vector sound;      // Each row's posterior chance of being no gross error.
  Vector scales;     // s at each place. Empty without covariates.
  double deviation;  // The root mean square of r / s over the sound rows.
};

// Light tails are symmetric and nearly normal.
enum class Tails { kAny, kLight };

Noise fit(const Targets& targets, const Residuals& residuals, Context& context,
          Tails tails = Tails::kAny);

}  // namespace itl::regression::noise
