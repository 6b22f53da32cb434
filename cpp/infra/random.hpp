// Random numbers that are the same on every platform, which those of <random> are not.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "infra/common.hpp"

namespace itl {

// The SplitMix64 generator of Steele, Lea and Flood.
class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(seed) {}

  std::uint64_t next() {
    std::uint64_t bits = state_ += 0x9E3779B97F4A7C15;
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB;
    return bits ^ (bits >> 31);
  }
  double uniform() { return static_cast<double>(next() >> 11) * 0x1p-53; }
  Index below(Index end) { return static_cast<Index>(uniform() * end); }

  void shuffle(std::vector<Index>& order) {
    for (Index i = length(order); i > 1; --i) std::swap(order[i - 1], order[below(i)]);
  }

 private:
  std::uint64_t state_;
};

}  // namespace itl
