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

template <class Value>
std::vector<Value> gathered(const std::vector<Value>& values, const std::vector<Index>& positions) {
  std::vector<Value> found(positions.size());
  for (Index k = 0; k < length(found); ++k) found[k] = values[positions[k]];
  return found;
}

}  // namespace itl
