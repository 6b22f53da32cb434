// Arithmetic on plain vectors, by Eigen, for code that must not include it.
#pragma once

#include <vector>

#include "infra/common.hpp"

namespace itl {

using Vector = std::vector<double>;

double dot(const Vector& a, const Vector& b);
double total(const Vector& values);
double largest_magnitude(const Vector& values);  // 0 for no values.

Vector scaled(Vector values, double factor);
Vector product(Vector a, const Vector& b);                    // Entry by entry.
Vector plus(Vector a, const Vector& b, double multiple = 1);  // a + multiple b

std::vector<Index> first_indices(Index count);  // 0, 1, 2, ...

}  // namespace itl
