#include "zedm/loss.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "zedm/term.hpp"

namespace itl::zedm {
namespace {

using simd::kLanes;
using simd::Vec;

constexpr Index kBlock = 128;
constexpr double kCyclesPerCell = 1.5;

// Tasks are long, because two threads that fault in the same huge page both clear it.
Index task_rows(Index rows) {
  constexpr Index kLeastTaskRows = 32 * kBlock, kMostTasks = 16;
  return std::max(kLeastTaskRows, round_up(ceil_div(rows, kMostTasks), kBlock));
}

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

// Calls body(first, count, norms) for each block of one task's rows. `norms` is as
// `squared_norms` leaves it.
template <class Body>
void for_each_block(const MatrixView& errors, double scale, Index task, Body body) {
  alignas(sizeof(Vec)) double norms[kBlock + kLanes];
  const Index end = std::min(errors.rows, (task + 1) * task_rows(errors.rows));
  for (Index first = task * task_rows(errors.rows); first < end; first += kBlock) {
    const Index count = std::min(kBlock, end - first);
    squared_norms(errors, first, count, scale, norms);
    body(first, count, norms);
  }
}

// to[i][c] = factors[i] * errors[first + i][c]
void scale_rows(const MatrixView& errors, Index first, Index count, const double* factors,
                double* to) {
  const Index cols = errors.cols;
  if (cols == 1) {
    for (Index i = 0; i < count; ++i) to[i] = factors[i] * errors(first + i, 0);
  } else if (errors.col_stride == 1) {
    for (Index i = 0; i < count; ++i) {
      const double* row = errors.data + (first + i) * errors.row_stride;
      for (Index c = 0; c < cols; c += kLanes) {
        const Vec scaled = factors[i] * simd::load_first(row + c, cols - c);
        simd::store_first(to + i * cols + c, scaled, cols - c);
      }
    }
  } else {
    for (Index c = 0; c < cols; ++c) {
      for (Index i = 0; i < count; ++i) to[i * cols + c] = factors[i] * errors(first + i, c);
    }
  }
}

// The sum of exp(-u) over some rows, as exp(-least) * sum, so that it cannot underflow.
struct ShiftedSum {
  double least = std::numeric_limits<double>::max();
  double sum = 0;

  void add(const ShiftedSum& other) {
    const double lower = std::min(least, other.least);
    sum = sum * std::exp(lower - least) + other.sum * std::exp(lower - other.least);
    least = lower;
  }
};

double cycles_for(const MatrixView& errors) { return kCyclesPerCell * errors.rows * errors.cols; }

}  // namespace

double zedm_loss(const MatrixView& errors, double bandwidth, double* gradient, Context& context) {
  // Errors are measured in this unit, so that their squares survive beside a tiny bandwidth.
  const double unit = std::min(bandwidth, 1.0);
  const double squared_bandwidth = (bandwidth / unit) * (bandwidth / unit);
  const double share = 1.0 / errors.rows;
  std::vector<double> sums(ceil_div(errors.rows, task_rows(errors.rows)));
  context.parallel_for(length(sums), cycles_for(errors), [&](Index task, int) {
    Vec sum{};
    for_each_block(errors, 1 / unit, task, [&](Index first, Index count, double* norms) {
      for (Index i = 0; i < count; i += kLanes) {
        const Term term = term_or_nan(simd::load(norms + i), squared_bandwidth);
        sum += term.loss;
        simd::store(norms + i, term.kernel * share);
      }
      scale_rows(errors, first, count, norms, gradient + first * errors.cols);
    });
    sums[task] = simd::sum(sum);
  });
  const double total = std::accumulate(sums.begin(), sums.end(), 0.0);
  return total <= 1e300 ? total * share * unit * unit : std::nan("");
}

double log_mean_kernel(const MatrixView& errors, double bandwidth, Context& context) {
  std::vector<ShiftedSum> sums(ceil_div(errors.rows, task_rows(errors.rows)));
  const double scale = std::sqrt(0.5) / bandwidth;
  context.parallel_for(length(sums), cycles_for(errors), [&](Index task, int) {
    for_each_block(errors, scale, task, [&](Index, Index count, double* exponents) {
      std::fill_n(exponents + count, kLanes, kInfinity);
      Vec lowest = simd::broadcast(ShiftedSum{}.least), sum{};
      for (Index i = 0; i < count; i += kLanes) {
        lowest = simd::min(simd::load(exponents + i), lowest);
      }
      const double least = simd::smallest(lowest);
      for (Index i = 0; i < count; i += kLanes) {
        const Vec u = simd::load(exponents + i);
        sum += u == u ? simd::exp(least - u) : u;
      }
      sums[task].add({least, simd::sum(sum)});
    });
  });
  ShiftedSum total;
  for (const ShiftedSum& part : sums) total.add(part);
  return std::log(total.sum / errors.rows) - total.least;
}

}  // namespace itl::zedm
