// A fast Gauss transform for one to three columns.
//
// Each cell's sources become Chebyshev moments, fixed matrices carry those to the cells within
// reach, axis by axis, and each target evaluates its cell's series. The error is absolute, so a
// bound on it travels along, and a target keeps its sum only if the bound is within rtol of it.
#pragma once

#include "engine/grid/cells.hpp"
#include "engine/grid/stencil.hpp"

namespace itl::engine {

// Gives `sink` the sums that the grid gets right and cheaply. Returns the other targets' rows.
// For sums over the sources themselves, `targets` is the same object as `sources`.
Buffer<Index> grid_sums(const Cells& sources, const Cells& targets, const Stencil& stencil,
                        const WeightColumn& weights, const Query& query, double rtol, Sink& sink,
                        Context& context);

}  // namespace itl::engine
