// Repeatable samples of rows.
#pragma once

#include <cstdint>

#include "infra/common.hpp"

namespace itl {

// The draw-th position below `count` in the golden-ratio sequence, which covers the range evenly
// and falls in step with no periodic order of the rows.
inline Index scattered(Index draw, Index count) {
  const std::uint64_t fraction = (static_cast<std::uint64_t>(draw) + 1) * 0x9E3779B97F4A7C15;
  return static_cast<Index>(static_cast<double>(fraction >> 32) * 0x1p-32 * count);
}

}  // namespace itl
