// The deviation of normal errors, from the sizes of the latest.
#pragma once

#include <cmath>

#include "streams/filters/step.hpp"
#include "streams/filters/tuning.hpp"

namespace itl::streams {

class NoiseLevel {
 public:
  // By their median if `robust`, else by their root mean square. A full window is read before this
  // error joins it, which spares the CPU a long wait; its own share of the mean square still
  // counts.
  ITL_INLINE double update(double size, bool robust = true) {
    const bool full = sizes_.count() == tuning::kNoiseWindow;
    if (!full) sizes_.push(size);
    const double median = sizes_[full ? sizes_.count() / 2 : (sizes_.count() - 1) / 2];
    const double own_share = size / std::sqrt(tuning::kNoiseWindow);
    const double level = robust ? 1.48 * median : limited(root_mean_square(), own_share, kInfinity);
    if (full) sizes_.push(size);
    return limited(level, kSmallestWidth, kLargestWidth);
  }

  // The first errors may be impulses, with no others to show it.
  double trust() const {
    return std::min(static_cast<double>(sizes_.count() * sizes_.count()) / 64, 1.0);
  }

  void exchange(Archive& archive) { sizes_.exchange(archive); }

 private:
  ITL_INLINE double root_mean_square() const {
    const double largest = std::max(sizes_[sizes_.count() - 1], kSmallestWidth);
    Vec squares{};
    for_each_vector(sizes_.count(), [&](Index, auto load) {
      const Vec scaled = load(sizes_.data()) * (1 / largest);
      squares += scaled * scaled;
    });
    return largest * std::sqrt(simd::sum(squares) / static_cast<double>(sizes_.count()));
  }

  SortedWindow sizes_{tuning::kNoiseWindow};
};

}  // namespace itl::streams
