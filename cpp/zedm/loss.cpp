#include "zedm/loss.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <numeric>
#include <type_traits>
#include <vector>

#include "zedm/term.hpp"

namespace itl::zedm {
namespace {

using simd::kLanes;
using simd::Vec;

constexpr Index kBlock = 128;
constexpr Index kLeastTaskRows = 32 * kBlock;
constexpr Index kMostTasks = 16;
constexpr double kCyclesPerCell = 1.5;

// Tasks are long, because two threads that fault in the same huge page both clear it.
Index task_rows(Index rows) {
  return std::max(kLeastTaskRows, round_up(ceil_div(rows, kMostTasks), kBlock));
}

// NaN for an error that is not finite.
template <class Number>
ITL_INLINE Number scaled_square(Number error, double scale) {
  return (error * scale) * (error * scale) + error * 0.0;
}

// Returns the terms' sum, and replaces each squared norm by its kernel times `share`.
ITL_INLINE Vec sum_terms(double* norms, Index count, double squared_bandwidth, double share) {
  Vec sum{};
  for (Index i = 0; i < count; i += kLanes) {
    const Vec norm = simd::load(norms + i);
    const Term term = zedm_term(norm, squared_bandwidth);
    sum += norm == norm ? term.loss : norm;
    simd::store(norms + i, term.kernel * share);
  }
  return sum;
}

// Calls body(first, count, norms) for each block of one task's rows. `norms` holds |scale * e|²,
// NaN for a row that is not finite, and zeros up to a whole vector.
template <class Body>
void for_each_block(const MatrixView& errors, double scale, Index task, Body body) {
  alignas(sizeof(Vec)) double norms[kBlock + kLanes];
  const Index end = std::min(errors.rows, (task + 1) * task_rows(errors.rows));
  const auto square = [scale](auto error) { return scaled_square(error, scale); };
  for (Index first = task * task_rows(errors.rows); first < end; first += kBlock) {
    const Index count = std::min(kBlock, end - first);
    const double* rows = errors.data + first * errors.row_stride;
    if (errors.col_stride == 1 && errors.cols >= 4) {
      for (Index i = 0; i < count; ++i) {
        Vec sum{};
        for (Index c = 0; c < errors.cols; c += kLanes) {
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
    std::fill_n(norms + count, kLanes, 0.0);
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

using Floats = float __attribute__((vector_size(sizeof(Vec))));
using FloatBits = std::uint32_t __attribute__((vector_size(sizeof(Vec))));
constexpr Index kFloatLanes = 2 * kLanes;
constexpr Index kFloatBlock = 512;        // Short, so that a sum of floats keeps its digits.
constexpr double kWidestForFloats = 1e9;  // And its inverse. Squares then stay within range.

// The terms of some cells over h², each in a kernel of its own, to the precision of a float. It is
// four times as fast as the route through doubles.
double float_cell_terms(const float* outputs, const float* targets, Index count, double bandwidth,
                        float share, float* gradient) {
  // Smaller kernels become 0, since a subnormal gradient would slow the whole backward pass.
  constexpr float kLowest = -60;
  const auto rate = static_cast<float>(-0.5 * kLog2E / (bandwidth * bandwidth));
  Floats sum{};
  const auto add = [&](Index i, std::size_t bytes) __attribute__((always_inline)) {
    Floats output{}, target{};
    std::memcpy(&output, outputs + i, bytes);
    std::memcpy(&target, targets + i, bytes);
    const Floats error = output - target, power = error * rate * error;
    const Floats t = power > kLowest ? power : Floats{} + kLowest;
    // Adding 1.5 * 2^23 rounds t to a whole number, and leaves that in the lowest bits.
    const Floats rounded = t + 0x1.8p23f, r = t - (rounded - 0x1.8p23f);
    const auto whole = (Floats)(((FloatBits)rounded + 127) << 23);
    Floats rest = Floats{} + 1.5252734e-5f;  // The series of 2^r - 1.
    for (float c :
         {1.5403530e-4f, 1.3333558e-3f, 9.6181291e-3f, 5.5504109e-2f, 0.24022651f, 0.69314718f}) {
      rest = rest * r + c;
    }
    rest *= r * whole;
    sum += (1.0f - whole) - rest + error * 0.0f;
    const Floats pull = error * (power > kLowest ? (whole + rest) * share : Floats{});
    std::memcpy(gradient + i, &pull, bytes);
  };
  Index i = 0;
  for (; i + kFloatLanes <= count; i += kFloatLanes) add(i, sizeof(Floats));
  if (i < count) add(i, (count - i) * sizeof(float));
  double total = 0;
  for (Index lane = 0; lane < kFloatLanes; ++lane) total += sum[lane];
  return total;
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
      sum += sum_terms(norms, count, squared_bandwidth, share);
      scale_rows(errors, first, count, norms, gradient + first * errors.cols);
    });
    sums[task] = simd::sum(sum);
  });
  const double total = std::accumulate(sums.begin(), sums.end(), 0.0);
  return total <= 1e300 ? total * share * unit * unit : std::nan("");
}

template <class Real>
double batch_loss(const OutputBatch<Real>& batch, double bandwidth, double share, Real* gradient,
                  Context& context) {
  const double unit = std::min(bandwidth, 1.0), scale = 1 / unit;
  const double squared_bandwidth = (bandwidth / unit) * (bandwidth / unit);
  const Index cols = batch.cols, rows = task_rows(batch.rows);
  std::vector<double> sums(ceil_div(batch.rows, rows));
  context.parallel_for(length(sums), kCyclesPerCell * batch.rows * cols, [&](Index task, int) {
    const Index end = std::min(batch.rows, (task + 1) * rows);
    if constexpr (std::is_same_v<Real, float>) {
      if (cols == 1 && std::max(bandwidth, 1 / bandwidth) < kWidestForFloats) {
        for (Index first = task * rows; first < end; first += kFloatBlock) {
          sums[task] +=
              squared_bandwidth * float_cell_terms(batch.outputs + first, batch.targets + first,
                                                   std::min(kFloatBlock, end - first), bandwidth,
                                                   static_cast<float>(share), gradient + first);
        }
        return;
      }
    }
    alignas(sizeof(Vec)) double norms[kBlock + kLanes];
    Vec sum{};
    for (Index first = task * rows; first < end; first += kBlock) {
      const Index count = std::min(kBlock, end - first);
      const Real *outputs = batch.outputs + first * cols, *targets = batch.targets + first * cols;
      Real* errors = gradient + first * cols;
      for (Index i = 0; i < count * cols; ++i) errors[i] = outputs[i] - targets[i];
      std::fill_n(norms, kBlock + kLanes, 0.0);
      for (Index c = 0; c < cols; ++c) {
        const auto add = [&](Index i, double error) { norms[i] += scaled_square(error, scale); };
        // A known stride lets the compiler use vectors.
        for (Index i = 0; cols == 1 && i < count; ++i) add(i, errors[i]);
        for (Index i = 0; cols > 1 && i < count; ++i) add(i, errors[i * cols + c]);
      }
      sum += sum_terms(norms, count, squared_bandwidth, share);
      if (cols == 1) {
        for (Index i = 0; i < count; ++i) errors[i] = static_cast<Real>(errors[i] * norms[i]);
      }
      for (Index i = 0; cols > 1 && i < count; ++i) {
        const auto factor = static_cast<Real>(norms[i]);
        for (Index c = 0; c < cols; ++c) errors[i * cols + c] *= factor;
      }
    }
    sums[task] = simd::sum(sum);
  });
  return std::accumulate(sums.begin(), sums.end(), 0.0) * share * unit * unit;
}

template double batch_loss(const OutputBatch<float>&, double, double, float*, Context&);
template double batch_loss(const OutputBatch<double>&, double, double, double*, Context&);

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
