// What cutting a cell of the plane of ranks reveals about the dependence of its two columns.
#pragma once

#include <array>
#include <cmath>

#include "measures/dependence/ranks.hpp"

namespace itl::measures {

// Sums are kept in whole multiples of this, so that their order changes no digit.
inline constexpr double kGainUnit = 0x1p-24;
using Gain = std::int64_t;

// A cell of N rows lies in a strip of A rows, of which a part holds a. If n of the cell's rows are
// in that part, they gain
//   n (H(n - 1) - H(N - 1) + sum over 0 < j < N of P(j rows of the strip all miss the part) / j),
// with H the harmonic numbers. That tends to n log((n / N) / (a / A)), and summed over the parts it
// is 0 on average, exactly, when the columns are independent.
class Gains {
 public:
  explicit Gains(Index most_rows);

  Gain of_part(Rank rows, Rank cell, Rank part, Rank strip) const {
    return rows * (harmonic_[rows] + offset(cell, part, strip));
  }

  Gain harmonic(Index n) const { return harmonic_[n]; }  // H(n - 1)

  // The mean of H(n - 1) + H(A - 1) - H(N - 1) - H(a - 1) at a row of independent columns. It
  // vanishes unless few rows are expected.
  Gain chance(Rank cell, Rank part, Rank strip) const {
    return harmonic_[strip] - harmonic_[part] - harmonic_[cell] - offset(cell, part, strip);
  }

  // The gain of a cut in two. The offsets recur, and so are remembered.
  Gain of_cut(Rank low, Rank high, Rank low_part, Rank high_part) {
    const Rank cell = low + high;
    const std::uint32_t hash =
        0x9E3779B1u * cell + 0x85EBCA6Bu * low_part + 0xC2B2AE35u * high_part;
    Known& known = known_[hash >> (32 - kKnownBits)];
    if (known.cell != cell || known.low_part != low_part || known.high_part != high_part) {
      const Rank strip = low_part + high_part;
      known = {cell, low_part, high_part, offset(cell, low_part, strip),
               offset(cell, high_part, strip)};
    }
    return low * (harmonic_[low] + known.low) + high * (harmonic_[high] + known.high);
  }

 private:
  static constexpr int kKnownBits = 12;
  struct Known {
    Rank cell = 0, low_part = 0, high_part = 0, low = 0, high = 0;
  };

  Rank offset(Rank cell, Rank part, Rank strip) const;

  std::vector<Gain> harmonic_;
  std::vector<Known> known_;
};

}  // namespace itl::measures
