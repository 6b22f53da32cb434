// A weighted sum of kernels on a table.
//
// A kernel draws each level, and whether a cell is an atom, by its own probabilities. It draws the
// other numbers one after another, each from a normal density whose mean is linear in those before
// it, cut off at the column's limits. Away from these, that is a Gaussian with a full covariance.
#pragma once

#include <cmath>

#include "density/table/layout.hpp"

namespace itl::density {

// A view of one kernel's numbers: its log weight; for each column of numbers, the intercept, the
// deviation, the log height and the slopes; and the log probability of each code.
template <class Number>
struct KernelView {
  Number* first;
  Index dims;

  static Index size_for(const Layout& layout) { return start_of(layout.dims()) + layout.codes(); }
  static Index start_of(Index a) { return 1 + a * (a + 5) / 2; }

  Number& log_weight() const { return *first; }
  Number& intercept(Index a) const { return first[start_of(a)]; }
  double deviation(Index a) const { return first[start_of(a) + 1]; }
  double log_height(Index a) const { return first[start_of(a) + 2]; }
  Number* slopes(Index a) const { return first + start_of(a) + 3; }
  Number* log_chances() const { return first + start_of(dims); }

  void set_deviation(Index a, double value) const {
    first[start_of(a) + 1] = value, first[start_of(a) + 2] = -std::log(value) - kLogSqrt2Pi;
  }
};

struct Mixture {
  Index dims = 0, stride = 1;
  Vector numbers;

  explicit Mixture(const Layout& layout)
      : dims(layout.dims()), stride(KernelView<double>::size_for(layout)) {}

  Index size() const { return length(numbers) / stride; }
  KernelView<const double> operator[](Index k) const { return {&numbers[k * stride], dims}; }
  KernelView<double> operator[](Index k) { return {&numbers[k * stride], dims}; }
  KernelView<double> add() {
    numbers.resize(numbers.size() + stride, 0.0);
    return (*this)[size() - 1];
  }
};

inline constexpr Index kTileRows = 64;
// A mean is taken to lie at most this many deviations beyond a limit, so some mass is always
// inside.
inline constexpr double kFarthestMean = 2.5;

// Writes the log of each kernel's weighted density at a tile of rows from `first` on, kernel by
// kernel. Without `cut`, the kernels ignore the limits, which is quicker.
void log_kernels(const Mixture& mixture, const Layout& layout, const Coded& rows, Index first,
                 bool cut, double* out);

// Turns such a tile into each kernel's share of the density, and writes the log density.
void normalise_tile(Index kernels, Index rows, double* tile, double* log_densities);

// The log density of the places and codes, for all rows.
Buffer<double> log_mixture(const Mixture& mixture, const Layout& layout, const Coded& rows,
                           Context& context);

}  // namespace itl::density
