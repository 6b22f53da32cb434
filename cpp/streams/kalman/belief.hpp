// A Gaussian belief about the state, and the two steps of Kalman's recursion on it.
#pragma once

#include <cmath>

#include "infra/buffer.hpp"
#include "infra/simd.hpp"
#include "streams/archive.hpp"
#include "streams/kalman/tuning.hpp"

namespace itl::streams::kalman {

using simd::kLanes;
using simd::Vec;

// Matrices are stored by columns, padded with zeros to whole tiles and whole vectors. With their
// number known to the compiler (kColumns > 0), a small filter's loops unroll into registers.
template <Index kColumns>
struct Padded {
  // A tile is this many columns by this many vectors.
  static constexpr Index kTile = 4;
  static constexpr Index kBand =
      kLanes < kMaxLanes ? (kColumns == 4 && kLanes == 4 ? 1 : 2) : 1 + (kColumns > kLanes);

  Index size;

  Index columns() const { return kColumns > 0 ? kColumns : round_up(size, kTile); }
  Index stride() const { return round_up(columns(), kMaxLanes); }
  Buffer<double> vector() const { return Buffer<double>(stride(), 0.0); }
  Buffer<double> matrix() const { return Buffer<double>(stride() * columns(), 0.0); }

  void load(const double* rows, Buffer<double>& matrix, double factor = 1) const {
    for (Index i = 0; i < size; ++i) {
      for (Index j = 0; j < size; ++j) matrix[j * stride() + i] = factor * rows[i * size + j];
    }
  }

  ITL_INLINE double inner(const double* a, const double* b) const {
    Vec total = simd::load(a) * simd::load(b);
    for (Index i = kLanes; i < columns(); i += kLanes)
      total += simd::load(a + i) * simd::load(b + i);
    return simd::sum(total);
  }

  // result = matrix × factors. A model's rows are mostly zeros, and those are skipped.
  ITL_INLINE void apply(const double* matrix, const double* factors, double* result) const {
    for (Index first = 0; first < columns(); first += kBand * kLanes) {
      Vec total[kBand] = {};
      for (Index k = 0; k < columns(); k += kLanes) {
        for (unsigned used = simd::lanes_set(simd::load(factors + k) != 0); used;
             used &= used - 1) {
          const Index l = k + __builtin_ctz(used);
          for (Index v = 0; v < kBand; ++v) {
            total[v] += factors[l] * simd::load(matrix + l * stride() + first + v * kLanes);
          }
        }
      }
      for (Index v = 0; v < kBand; ++v) simd::store(result + first + v * kLanes, total[v]);
    }
  }

  // result = start + left × right, where right(l, j) gives an entry and `start` may be null.
  template <class Entry>
  ITL_INLINE void multiply(const double* start, const double* left, Entry right,
                           double* __restrict result) const {
    const Index n = columns();
#pragma GCC unroll 3
    for (Index j = 0; j < n; j += kTile) {
      for (Index i = 0; i < n; i += kBand * kLanes) {
        Vec tile[kTile][kBand] = {};
#pragma GCC unroll 12
        for (Index l = 0; l < n; ++l) {
          for (Index t = 0; t < kTile; ++t) {
            for (Index v = 0; v < kBand; ++v) {
              tile[t][v] += simd::load(left + l * stride() + i + v * kLanes) * right(l, j + t);
            }
          }
        }
        for (Index t = 0; t < kTile; ++t) {
          for (Index v = 0; v < kBand; ++v) {
            const Index at = (j + t) * stride() + i + v * kLanes;
            simd::store(result + at, start ? tile[t][v] + simd::load(start + at) : tile[t][v]);
          }
        }
      }
    }
  }
};

// Only the covariance's lower half passes from one step to the next, so it cannot drift from
// symmetry. Its diagonal is raised by the rounding that each step may have made, so it cannot
// drift from positivity either. Both hold whatever the states' units.
template <Index kColumns>
class Belief {
 public:
  Belief(Padded<kColumns> shape, const double* state, const double* covariance)
      : shape_(shape), state_(shape.vector()), predicted_(state_), covariance_(shape.matrix()) {
    std::copy_n(state, shape.size, state_.begin());
    shape.load(covariance, covariance_);
  }

  double* state() { return state_.data(); }
  const double* state() const { return state_.data(); }

  // P ← F P Fᵀ + Q
  ITL_INLINE void spread(const double* transition, const double* noise, double* scratch) {
    const Index stride = shape_.stride();
    shape_.multiply(nullptr, transition, [&](Index l, Index j) { return entry(l, j); }, scratch);
    shape_.multiply(
        noise, scratch, [=](Index l, Index j) { return transition[l * stride + j]; },
        covariance_.data());
    for (Index j = 0; j < shape_.columns(); ++j) predicted_[j] = diagonal(j);
  }

  // Sets reach = P row, and returns the variance of row · state.
  ITL_INLINE double variance_along(const double* row, double* reach) const {
    shape_.apply(covariance_.data(), row, reach);
    return std::max(shape_.inner(row, reach), 0.0);
  }

  // The least noise that a sensor can be credited with: what rounding hides of its variance.
  ITL_INLINE double finest_noise(const double* row) const {
    Vec total{};
    for (Index i = 0; i < shape_.columns(); i += kLanes) {
      total += simd::load(row + i) * simd::load(predicted_.data() + i) * simd::load(row + i);
    }
    return kWorstRounding * simd::sum(total);
  }

  // P ← P - precision × reach reachᵀ
  ITL_INLINE void narrow(const double* __restrict reach, double precision) {
    double* covariance = covariance_.data();
    for (Index i = 0; i < shape_.columns(); i += kLanes) {
      const Vec scaled = precision * simd::load(reach + i);
      for (Index j = 0; j < shape_.columns(); ++j) {
        double* column = covariance + j * shape_.stride() + i;
        simd::store(column, simd::load(column) - scaled * reach[j]);
      }
    }
  }

  // Ends a step that left no less than the share `kept` of any sensor's variance. Says whether the
  // numbers are still finite.
  ITL_INLINE bool settle(double kept) {
    const double rounding = kept > kCancelled ? kRounding : kWorstRounding;
    bool finite = true;
    for (Index j = 0; j < shape_.size; ++j) {
      diagonal(j) += rounding * predicted_[j];
      finite &= std::abs(diagonal(j)) + std::abs(state_[j]) < kInfinity;
    }
    return finite;
  }

  // Adds a multiple of each variance to it.
  void widen(const double* factors) {
    for (Index j = 0; j < shape_.size; ++j) predicted_[j] = diagonal(j) *= 1 + factors[j];
  }

  ITL_INLINE void read(double* state, double* __restrict covariance) const {
    const Index size = shape_.size;
    for (Index i = 0; state && i < size; i += kLanes) {
      simd::store_first(state + i, simd::load(state_.data() + i), size - i);
    }
    for (Index j = 0; covariance && j < size; ++j) {
      const double* column = covariance_.data() + j * shape_.stride();
      for (Index i = j; i < size; ++i)
        covariance[j * size + i] = covariance[i * size + j] = column[i];
    }
  }

  void exchange(Archive& archive) {
    Vector covariance(shape_.size * shape_.size);
    read(nullptr, covariance.data());
    archive.field("state", state_.data(), shape_.size);
    archive.field("covariance", covariance.data(), length(covariance));
    if (archive.loading()) shape_.load(covariance.data(), covariance_);
  }

 private:
  static constexpr double kCancelled = 1e-8;

  double& diagonal(Index j) { return covariance_[j * (shape_.stride() + 1)]; }
  double entry(Index i, Index j) const {
    return covariance_[std::min(i, j) * shape_.stride() + std::max(i, j)];
  }

  Padded<kColumns> shape_;
  Buffer<double> state_;
  Buffer<double> predicted_;  // The variances before the step's measurements.
  Buffer<double> covariance_;
};

}  // namespace itl::streams::kalman
