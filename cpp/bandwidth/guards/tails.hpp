// What kind of tails the rows have, and the background density that answers them.
#pragma once

#include <vector>

#include "bandwidth/likelihood.hpp"
#include "stats/bulk.hpp"

namespace itl::bandwidth {

using stats::Bulk;

enum class Tails {
  kLight,   // No heavier than a normal sample's.
  kStrays,  // Light, but for some rows far from the rest.
  kHeavy,
};

// `rows` is the effective sample size.
Tails tails_of(const Columns& points, const Columns& weights, const std::vector<Bulk>& bulks,
               double rows);

// The logarithms of the background densities that may guard the likelihood.
struct Backgrounds {
  double faint;   // Catches stray rows and leaves the others alone.
  double sparse;  // About one row per scale: the density at which a sample runs out.
  double heavy;   // Takes over the tails, whose gaps would otherwise set the width of the bulk.
};

// `width` is a rule of thumb.
Backgrounds backgrounds_for(const std::vector<Bulk>& bulks, const Width& width, double rows);

}  // namespace itl::bandwidth
