// Normal distributions of at most kMostWidth columns. Trees fit thousands, so they live on the
// stack, and their rows are padded with zeros to whole vectors.
#pragma once

#include <algorithm>
#include <cmath>

#include "infra/simd.hpp"
#include "outliers/tuning.hpp"

namespace itl::outliers {

using simd::kLanes, simd::Vec;

struct alignas(64) Cells {
  double at[kMostWidth] = {};

  double& operator[](Index a) { return at[a]; }
  double operator[](Index a) const { return at[a]; }
};

// A view of the map x -> W (x - mean), which makes the columns independent and standard.
// W is lower triangular. Its columns are stored one after another, and then the image of 0.
struct Whitening {
  const double* numbers;
  Index width;

  Index stride() const { return round_up(width, kMaxLanes); }
  Index size() const { return (width + 1) * stride(); }
  const double* column(Index a) const { return numbers + a * stride(); }

  // The lanes from b on of the image of x.
  Vec image(const Cells& x, Index b) const {
    Vec sum = simd::load(column(width) + b);
    for (Index a = 0; a < std::min(width, b + kLanes); ++a) sum += x[a] * simd::load(column(a) + b);
    return sum;
  }
  Cells image(const Cells& x) const {
    Cells residuals;
    for (Index b = 0; b < width; b += kLanes) simd::store(residuals.at + b, image(x, b));
    return residuals;
  }
  double squared_distance(const Cells& x) const {
    Vec sum{};
    for (Index b = 0; b < width; b += kLanes) {
      const Vec residuals = image(x, b);
      sum += residuals * residuals;
    }
    return simd::sum(sum);
  }

  double inner(const double* x, const double* y) const {
    Vec sum{};
    for (Index b = 0; b < width; b += kLanes) sum += simd::load(x + b) * simd::load(y + b);
    return simd::sum(sum);
  }
  void add(double multiple, const double* x, double* to) const {
    for (Index b = 0; b < width; b += kLanes) {
      simd::store(to + b, simd::load(to + b) + multiple * simd::load(x + b));
    }
  }

  // Mahalanobis' squared distance of the cells whose bits are not set in `gaps`. It is the least
  // over all values of the others, which Gram and Schmidt's projections find.
  double squared_distance(const Cells& x, unsigned gaps, Cells* scratch) const {
    Cells residuals = image(x);
    double inverse_squares[kMostWidth];
    for (Index k = 0; gaps; ++k, gaps &= gaps - 1) {
      double* direction = scratch[k].at;
      std::copy_n(column(__builtin_ctz(gaps)), stride(), direction);
      for (Index j = 0; j < k; ++j) {
        add(-inner(scratch[j].at, direction) * inverse_squares[j], scratch[j].at, direction);
      }
      inverse_squares[k] = 1 / inner(direction, direction);
      add(-inner(direction, residuals.at) * inverse_squares[k], direction, residuals.at);
    }
    return inner(residuals.at, residuals.at);
  }
};

// Writes the numbers of a `Whitening`, and returns log |covariance| / 2. It is Gauss's elimination
// in place: after step j, the rows up to j are columns of W, and the others are still covariances.
inline double whiten(const Cells& mean, const Cells* covariance, const Cells& added_variances,
                     Index width, double* numbers) {
  const Whitening shape{numbers, width};
  const Index stride = shape.stride();
  for (Index a = 0; a < width; ++a) {
    std::copy_n(covariance[a].at, stride, numbers + a * stride);
    numbers[a * stride + a] += added_variances[a];
  }
  Cells inverse_deviations;
  double volume = 1;
  for (Index j = 0; j < width; ++j) {
    double* pivot_row = numbers + j * stride;
    const double variance = pivot_row[j], deviation = std::sqrt(variance);
    inverse_deviations[j] = 1 / deviation, volume *= deviation;
    for (Index b = 0; b < width; b += kLanes) {
      const Vec slopes = simd::load(pivot_row + b) * (-1 / variance);
      simd::store(pivot_row + b, simd::first_lanes(j + 1 - b) ? Vec{} : slopes);
    }
    for (Index a = 0; a < width; ++a) {
      if (a != j) shape.add(numbers[a * stride + j], pivot_row, numbers + a * stride);
    }
    pivot_row[j] = 1;
  }
  double* origin = numbers + width * stride;
  std::fill_n(origin, stride, 0.0);
  for (Index a = 0; a < width; ++a) {
    for (Index b = 0; b < stride; ++b) numbers[a * stride + b] *= inverse_deviations[b];
    shape.add(-mean[a], shape.column(a), origin);
  }
  return std::log(volume);
}

}  // namespace itl::outliers
