// Bounds on the data. A bounded estimate folds the mass that falls outside them back in, so its
// density at a point is the sum of the unbounded one over the point's mirror images.
#pragma once

#include <functional>
#include <vector>

#include "engine/width.hpp"

namespace itl::reflection {

using engine::Width;

// One pair of ends per column, which may be infinite. No ends at all mean no bounds.
struct Bounds {
  std::vector<double> low, high;

  bool empty() const { return low.empty(); }
  Bounds column(Index a) const { return empty() ? Bounds{} : Bounds{{low[a]}, {high[a]}}; }
};

using Reach = std::function<double(Index)>;  // Of each row, in widths. Negative means no images.

// Appends the images of a value along its own axis that lie at most `reach` outside the bounds.
void append_axis_images(double x, double low, double high, double reach,
                        std::vector<double>& found);

// Calls take(images, rows) with batches of the points' images, other than the points themselves,
// and the row that each mirrors. It skips those more than reach(row) widths outside the bounds.
void for_each_image(const Columns& points, const Bounds& bounds, const Width& width,
                    const Reach& reach,
                    const std::function<void(const Columns&, const std::vector<Index>&)>& take);

// Reflects each value at its column's bounds until it lies between them. `out` is row-major.
void fold(const MatrixView& rows, const Bounds& bounds, double* out);

// Calls take(bottom, top) for each interval that folding lays onto [low, y] in one column, and that
// comes within `reach` of the bounds. `y` lies between them.
void for_each_preimage(double y, const Bounds& bounds, double reach,
                       const std::function<void(double, double)>& take);

}  // namespace itl::reflection
