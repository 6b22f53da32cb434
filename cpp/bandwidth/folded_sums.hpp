// Leave-one-out sums of a bounded estimate.
#pragma once

#include "bandwidth/mirror.hpp"
#include "engine/engine.hpp"

namespace itl {

struct FoldedRows {
  const Engine& engine;  // Over the points, whitened about `centre` if the width is full.
  const Columns& points;
  const Columns& twins;  // The weight that stays in when a row is left out, or no columns.
  const Box& box;
  const Width& width;
  const std::vector<double>& centre;
};

// Answers a leave-one-out query with each row's sums taken over its mirror images too. A row's
// own kernel is left out at its images as well, or a row on a bound would be its own twin.
void run_folded(const FoldedRows& rows, const Query& query, const SumOptions& options, Sink& sink,
                Context& context);

}  // namespace itl
