// Leave-one-out sums between two bounds on every axis. A kernel and all its images are a cosine
// series there, which is short just where the images are many.
#pragma once

#include "reflection/folded_rows.hpp"

namespace itl::reflection {

// Does what `run_folded` does, if the series is the quicker way and resolves every row's sum.
// Otherwise it leaves the sink alone and returns false.
bool try_cosine_sums(const FoldedRows& rows, const engine::Query& query, double rtol,
                     engine::Sink& sink, Context& context);

}  // namespace itl::reflection
