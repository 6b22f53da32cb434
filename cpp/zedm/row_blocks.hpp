// How the Z-EDM loss walks over rows of errors: in tasks, each a block at a time.
#pragma once

#include <algorithm>

#include "infra/common.hpp"
#include "zedm/term.hpp"

namespace itl::zedm {

inline constexpr Index kBlock = 128;
inline constexpr double kCyclesPerCell = 1.5;

// Tasks are long, because two threads that fault in the same huge page both clear it.
inline Index task_rows(Index rows) {
  constexpr Index kLeastTaskRows = 32 * kBlock, kMostTasks = 16;
  return std::max(kLeastTaskRows, round_up(ceil_div(rows, kMostTasks), kBlock));
}

// The same by cells, so that a few long rows are shared out too.
inline Index task_rows(Index rows, Index cols) { return ceil_div(task_rows(rows * cols), cols); }

// |scale * e|² for `count` rows, NaN for one that is not finite, and then a vector of zeros.
ITL_INLINE void squared_norms(const MatrixView& errors, Index first, Index count, double scale,
                              double* norms) {
  const auto square = [scale](auto e) { return (e * scale) * (e * scale) + e * 0.0; };
  const double* rows = errors.data + first * errors.row_stride;
  if (errors.col_stride == 1 && errors.cols >= 4) {
    for (Index i = 0; i < count; ++i) {
      simd::Vec sum{};
      for (Index c = 0; c < errors.cols; c += simd::kLanes) {
        sum += square(simd::load_first(rows + i * errors.row_stride + c, errors.cols - c));
      }
      norms[i] = simd::sum(sum);
    }
  } else {
    std::fill_n(norms, count, 0.0);
    for (Index c = 0; c < errors.cols; ++c) {
      const double* column = rows + c * errors.col_stride;
      for (Index i = 0; i < count; ++i) norms[i] += square(column[i * errors.row_stride]);
    }
  }
  std::fill_n(norms + count, simd::kLanes, 0.0);
}

ITL_INLINE Term term_or_nan(simd::Vec squared_norm, double squared_bandwidth) {
  const Term term = zedm_term(squared_norm, squared_bandwidth);
  return {squared_norm == squared_norm ? term.loss : squared_norm, term.kernel};
}

}  // namespace itl::zedm
