// Leave-one-out sums of a bounded estimate.
#pragma once

#include "reflection/folded_rows.hpp"

namespace itl::reflection {

// Answers a leave-one-out query with each row's sums taken over its mirror images too. A row's
// own kernel is left out at its images as well, or a row on a bound would be its own twin.
void run_folded(const FoldedRows& rows, const engine::Query& query,
                const engine::SumOptions& options, engine::Sink& sink, Context& context);

}  // namespace itl::reflection
