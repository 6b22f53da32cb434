// The scatter of a full width from sums of z alone: d terms for each pair, in place of d² / 2.
//
// For whitened rows y and z = y_i - y_j,  z zᵀ = z y_iᵀ + y_i zᵀ - y_i y_iᵀ + y_j y_jᵀ.
#pragma once

#include "engine/engine.hpp"
#include "infra/vectors.hpp"

namespace itl::bandwidth {

inline constexpr Index kLeastOuterDims = 4;  // With fewer, the second pass costs what it saves.
inline constexpr double kMostCancellation = 1e4;

// The lower triangle of E[z zᵀ], or nothing if more than kMostCancellation times it would cancel.
// `engine` holds y, and `rows` is what `Totals` keeps for the plain sum and z.
Vector outer_scatter(const engine::Engine& engine, const Columns& rows,
                     const engine::SumOptions& options, Context& context);

}  // namespace itl::bandwidth
