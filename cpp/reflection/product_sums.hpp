// Sums over mirror images, for kernels that are products over the axes. The images multiply over
// the columns, but a pair's sum over them is a product too, whose cost only adds up.
#pragma once

#include "engine/query.hpp"
#include "infra/parallel.hpp"
#include "reflection/images.hpp"

namespace itl::reflection {

// Whether that beats asking the engine about each image of these targets.
bool products_pay(const Columns& targets, const Bounds& bounds, const Width& width,
                  const Reach& reach);

// Answers a query whose factors are squares or radii, with each target's images within its reach
// included. With leave-one-out, `twins` is as for FoldedRows. Sums below `rtol` of a row's are
// lost.
void product_sums(const Columns& sources, const Columns& weights, const Columns& twins,
                  const Bounds& bounds, const engine::Query& query, const Reach& reach, double rtol,
                  engine::Sink& sink, Context& context);

}  // namespace itl::reflection
