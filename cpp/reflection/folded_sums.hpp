// Leave-one-out sums of a bounded estimate.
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

// Answers a leave-one-out query with each row's sums taken over its mirror images too. A row's
// own kernel is left out at its images as well, or a row on a bound would be its own twin.
void run_folded(const FoldedRows& rows, const engine::Query& query,
                const engine::SumOptions& options, engine::Sink& sink, Context& context);

}  // namespace itl::reflection
