// Where most of the rows lie, and what kind of tails they have.
#pragma once

#include <vector>

#include "engine/width.hpp"

namespace itl {

struct Bulk {
  // The standard deviation of the normal density that is as high as this column's typically is.
  // Far values do not move it, and for separate modes it is of the size of one mode.
  double scale = 0;
  double lower_quartile = 0, upper_quartile = 0, least = 0, greatest = 0;
  // The density, per scale, some way beyond the quartiles, where a normal one has all but ended.
  // The thinner side limits it: at a sharp edge, a high background lets the kernel shrink freely.
  double tail_density = 0;

  double deviation() const { return std::max(scale, (upper_quartile - lower_quartile) / 1.349); }
  // How many such deviations the farthest value lies beyond the quartiles.
  double reach() const {
    return scale > 0 ? std::max(lower_quartile - least, greatest - upper_quartile) / deviation()
                     : 0;
  }
};

// `values` are distinct and ascending; no `masses` mean equal ones.
Bulk bulk_of(const Buffer<double>& values, const Buffer<double>& masses);

// The rows that are at most `fence` deviations beyond the quartiles in every column.
Buffer<Index> rows_within(const Columns& points, const std::vector<Bulk>& bulks, double fence);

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

}  // namespace itl
