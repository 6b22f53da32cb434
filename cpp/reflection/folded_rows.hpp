// The rows of a bounded estimate, for the ways of summing over their mirror images.
#pragma once

#include "engine/engine.hpp"
#include "reflection/images.hpp"

namespace itl::reflection {

struct FoldedRows {
  const engine::Engine& engine;  // Over the points, whitened about `centre` if the width is full.
  const Columns& points;
  const Columns& twins;  // The weight that stays in when a row is left out, or no columns.
  const Bounds& bounds;
  const Width& width;
  const std::vector<double>& centre;
};

}  // namespace itl::reflection
