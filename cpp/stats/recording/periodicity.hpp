// Finds heaps from the spectrum of a column's counts. That shows those which cannot be followed one
// by one: there are only a few, or they fall between the steps, or two series of them interleave.
#pragma once

#include <optional>

#include "stats/recording/series.hpp"

namespace itl::stats {

// Copies raise the spectrum at every frequency, and heaps only in lines. Returns the period and the
// amplitude of the line that is hardest to smooth away, if there is any. `step` is the finest one.
std::optional<Lattice> strongest_period(const Tally& tally, double step);

}  // namespace itl::stats
