// A coarse search for a better maximum at narrower widths than the one that a climb found.
#pragma once

#include <optional>

#include "bandwidth/guards/tails.hpp"
#include "bandwidth/solver/climb.hpp"

namespace itl::bandwidth {

struct ProbeOptions {
  const std::vector<Bulk>& bulks;
  const Limits& limits;
  double rows;  // The effective sample size.
  double gain;  // By how much a width must promise to be better.
  // The criterion at the top, if that is known to be one of its maxima.
  std::optional<double> value_at_top;
};

struct Probe {
  double value_at_top = 0;
  std::optional<Width> lead;  // The most promising width, if there is one.
  Index passes = 0;
};

// Shrinks the width in strides, as a whole and column by column, as far as the criterion's slope
// or the columns' histograms give reason to, and interpolates between the strides.
Probe probe_below(const Likelihood& likelihood, const Width& top, const ProbeOptions& options,
                  Context& context);

}  // namespace itl::bandwidth
