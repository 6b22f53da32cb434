// Bounds on the data. A bounded estimate folds the mass that falls outside them back in, so its
// density at a point is the sum of the unbounded one over the point's mirror images.
#pragma once

#include <functional>
#include <vector>

#include "engine/width.hpp"

namespace itl {

// One pair of ends per column, which may be infinite. No ends at all mean no bounds.
struct Box {
  std::vector<double> low, high;

  bool empty() const { return low.empty(); }
  Box column(Index a) const { return empty() ? Box{} : Box{{low[a]}, {high[a]}}; }
};

// Calls take(images, rows) with batches of the points' images, other than the points themselves,
// and the row that each mirrors. It skips those more than reach(row) widths outside the box.
void for_each_image(const Columns& points, const Box& box, const Width& width,
                    const std::function<double(Index)>& reach,
                    const std::function<void(const Columns&, const std::vector<Index>&)>& take);

}  // namespace itl
