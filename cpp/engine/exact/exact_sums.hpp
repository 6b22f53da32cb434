// Sums over every pair, in blocks.
//
// Results have one row per target, and term t for weight column c in column c * terms + t.
// `weights` has no columns if all are 1. Kernel values below 2^-1021 count as 0.
#pragma once

#include <functional>

#include "engine/query.hpp"
#include "infra/parallel.hpp"

namespace itl::engine {

// Each plain sum may err by `rtol`, or by 1e-12 if that is more. A loose one allows single
// precision.
Columns pair_sums(const Columns& sources, const Columns& weights, const Query& query, double rtol,
                  Context& context);

// The same for two disjoint sets of points, each the other's sources, from one visit to each pair:
// the unit of work for a cluster. Returns the sums at query.targets, then those at `sources`.
std::pair<Columns, Columns> mutual_sums(const Columns& sources, const Columns& weights,
                                        const Columns& target_weights, const Query& query,
                                        Context& context);

// The targets from `begin` to `end` alone, on the calling thread, visiting each pair from its
// target's side. For queries whose results are too wide to hold for all targets at once.
Columns pair_sums_of_rows(const Columns& sources, const Columns& weights, const Query& query,
                          Index begin, Index end, Context& context);

}  // namespace itl::engine
