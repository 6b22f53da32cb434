// Data on which the likelihood has no maximum.
#pragma once

#include <optional>
#include <vector>

#include "bandwidth/likelihood.hpp"

namespace itl::bandwidth {

// Carries the column's number to Python, which knows its name and words the error.
struct Degenerate {
  enum Cause { kConstant, kRange, kSingular, kTwinRows, kTwinValues, kLayers };
  Cause cause;
  Index column;  // -1 where no single column is at fault.
};

// Throws Degenerate once a climb is bound for a width of zero.
class CollapseWatch {
 public:
  // `spread` is the data's own scale, as a width of the climb's shape.
  CollapseWatch(const Columns& points, Width spread, Context& context);

  void operator()(const Width& width, const Evaluation& at);

 private:
  double twin_gap(Index column);
  bool every_row_has_twin();

  const Columns& points_;
  Context& context_;
  Width spread_;
  std::vector<std::optional<double>> twin_gaps_;
  std::optional<bool> twin_rows_;
};

}  // namespace itl::bandwidth
