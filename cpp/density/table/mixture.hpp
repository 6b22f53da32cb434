// A weighted sum of kernels on a table.
#pragma once

#include "density/table/kernel.hpp"

namespace itl::density {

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
