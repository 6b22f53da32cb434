#include "infra/vectors.hpp"

#include <numeric>

#include "infra/eigen.hpp"

namespace itl {
namespace {

Eigen::Map<const Eigen::ArrayXd> entries(const Vector& values) {
  return {values.data(), length(values)};
}

Eigen::Map<Eigen::ArrayXd> entries(Vector& values) { return {values.data(), length(values)}; }

}  // namespace

double dot(const Vector& a, const Vector& b) { return (entries(a) * entries(b)).sum(); }

// Eigen sums a bare array from its first aligned entry, so the rounding would depend on an address.
double total(const Vector& values) { return (entries(values) * 1.0).sum(); }

double largest_magnitude(const Vector& values) {
  return values.empty() ? 0 : entries(values).abs().maxCoeff<Eigen::PropagateNumbers>();
}

Vector scaled(Vector values, double factor) {
  entries(values) *= factor;
  return values;
}

Vector product(Vector a, const Vector& b) {
  entries(a) *= entries(b);
  return a;
}

Vector plus(Vector a, const Vector& b, double multiple) {
  entries(a) += multiple * entries(b);
  return a;
}

std::vector<Index> first_indices(Index count) {
  std::vector<Index> indices(count);
  std::iota(indices.begin(), indices.end(), 0);
  return indices;
}

}  // namespace itl
