// Bandwidth selection from start to finish.
#pragma once

#include <optional>

#include "bandwidth/solver/climb.hpp"

namespace itl::bandwidth {

struct Request {
  Shape shape = Shape::kScalar;
  std::optional<Width> start;  // By default, a rule of thumb.
  Bounds bounds;
  std::vector<std::optional<double>> resolutions;  // Each column's step where it is known, or none.
  bool steadied = true;  // Whether few rows are drawn towards a rule of thumb.
  ClimbOptions climb;
  SumOptions sums;
  std::vector<double> curve;  // Multiples of the result at which the criterion is wanted too.
};

// What the guards found in one column.
struct ColumnReport {
  double step = 0, heap_step = 0;  // 0 where there is none.
  double lowest = 0;               // The narrowest width allowed.
  std::vector<double> atoms;
};

struct Selection {
  Climb climb;       // The one that reached the result.
  Index passes = 0;  // Of all climbs.
  double merged = 0, set_aside = 0;
  bool has_prior = false;  // Around a rule of thumb, for want of rows.
  std::vector<ColumnReport> columns;
  std::vector<double> curve;
};

// The local maximum of eq. 6 above the start. Throws Degenerate.
Selection select_plain(Columns points, Columns weights, const Request& request, Context& context);

// The same if the rows need no guard. Otherwise, the best maximum with the guards on.
Selection select_robust(Columns points, Columns weights, const Request& request, Context& context);

// Between two bounds a flat density would draw the width up for ever.
Limits limits_within(const Bounds& bounds, Shape shape, Index dims);

// The criterion at multiples of a width.
std::vector<double> curve_of(const Likelihood& likelihood, const Width& width,
                             const std::vector<double>& multiples, Context& context);

}  // namespace itl::bandwidth
