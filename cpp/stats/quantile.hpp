// Quantiles of at least one value. Each is one of the values, never a blend of two.
#pragma once

#include "infra/vectors.hpp"

namespace itl::stats {

// The value that `rank` others do not exceed. It reorders the values.
double order_statistic(double* values, Index count, Index rank);

double quantile(Vector values, double share);  // The lower, where it falls between two.

// The smallest value up to which the weights reach this share of their total, rounding aside.
double weighted_quantile(const Vector& values, const Vector& weights, double share);

// Which median is meant where the weight splits evenly.
enum class Side { kLower, kUpper };

// No weights mean equal ones.
double median(Vector values, const Vector& weights = {}, Side side = Side::kLower);

}  // namespace itl::stats
