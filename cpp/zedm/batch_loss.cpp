#include "zedm/batch_loss.hpp"

#include <cmath>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "infra/buffer.hpp"
#include "infra/simd_single.hpp"
#include "infra/vectors.hpp"
#include "zedm/row_blocks.hpp"

namespace itl::zedm {
namespace {

constexpr Index kFloatBlock = 512;        // Short, so that a sum of floats keeps its digits.
constexpr double kWidestForFloats = 1e9;  // And its inverse. Squares then stay within range.
constexpr Index kCachedCells = 2048;

// Consecutive rows of a batch, with their own masses and scales, and where their results go.
template <class Real>
struct Run : LossBatch<Real> {
  Real *gradient, *terms;
};

// The sum of the terms over h², for rows of one cell, to the precision of a float. It is four times
// as fast as the route through doubles.
double sum_in_floats(const Run<float> run, double bandwidth, float share) {
  using simd::Singles;
  using Bits = std::uint32_t __attribute__((vector_size(sizeof(Singles))));
  constexpr Index kWide = 2 * simd::kLanes;
  // Smaller kernels become 0, since a subnormal gradient would slow the whole backward pass.
  constexpr float kLowest = -60;
  const auto rate = static_cast<float>(-0.5 * kLog2E / (bandwidth * bandwidth));
  const auto squared_bandwidth = static_cast<float>(bandwidth * bandwidth);
  Singles sum{};
  const auto add = [&](Index i, std::size_t bytes) __attribute__((always_inline)) {
    Singles output{}, target{}, mass = Singles{} + 1;
    std::memcpy(&output, run.outputs + i, bytes);
    if (run.targets) std::memcpy(&target, run.targets + i, bytes);
    if (run.masses) std::memcpy(&mass, run.masses + i, bytes);
    const Singles error = output - target;
    Singles power = error * rate * error, area = mass;
    if (run.scales) {
      Singles scale = Singles{} + 1;
      std::memcpy(&scale, run.scales + i, bytes);
      power /= scale * scale;
      area *= scale * scale;
    }
    const Singles t = power > kLowest ? power : Singles{} + kLowest;
    // Adding 1.5 * 2^23 rounds t to a whole number, and leaves that in the lowest bits.
    const Singles rounded = t + 0x1.8p23f, r = t - (rounded - 0x1.8p23f);
    const auto whole = (Singles)(((Bits)rounded + 127) << 23);
    Singles rest = Singles{} + 1.5252734e-5f;  // The series of 2^r - 1.
    for (float c :
         {1.5403530e-4f, 1.3333558e-3f, 9.6181291e-3f, 5.5504109e-2f, 0.24022651f, 0.69314718f}) {
      rest = rest * r + c;
    }
    rest *= r * whole;
    const Singles term = ((1.0f - whole) - rest + error * 0.0f) * area;
    sum += term;
    const Singles pull = error * (power > kLowest ? (whole + rest) * (share * mass) : Singles{});
    std::memcpy(run.gradient + i, &pull, bytes);
    const Singles loss = term * squared_bandwidth;
    if (run.terms) std::memcpy(run.terms + i, &loss, bytes);
  };
  Index i = 0;
  for (; i + kWide <= run.rows; i += kWide) add(i, sizeof(Singles));
  if (i < run.rows) add(i, (run.rows - i) * sizeof(float));
  double total = 0;
  for (Index lane = 0; lane < kWide; ++lane) total += sum[lane];
  return total;
}

// The sum of the terms over unit², for up to kBlock rows. `cells` has room for theirs.
template <class Real>
double sum_in_doubles(const Run<Real> run, double bandwidth, double unit, double share,
                      double* cells) {
  const Index rows = run.rows, cols = run.cols;
  for (Index k = 0; k < rows * cols; ++k) {
    cells[k] = run.targets ? run.outputs[k] - run.targets[k] : run.outputs[k];
  }
  const auto weigh = [&] {  // Once for the norms, and once more for the gradient.
    for (Index c = 0; run.weights && c < cols; ++c) {
      const double root = std::sqrt(static_cast<double>(run.weights[c]));
      for (Index i = 0; i < rows; ++i) cells[i * cols + c] *= root;
    }
  };
  weigh();
  alignas(simd::Vec) double norms[kBlock + simd::kLanes], losses[kBlock], pulls[kBlock];
  // A known stride lets the compiler use vectors.
  if (cols == 1) squared_norms({cells, rows, 1, 1, 1}, 0, rows, 1 / unit, norms);
  if (cols > 1) squared_norms({cells, rows, cols, cols, 1}, 0, rows, 1 / unit, norms);
  weigh();
  std::fill_n(pulls, kBlock, 1.0);
  std::fill_n(losses, kBlock, 1.0);  // The squared scales, until the losses replace them.
  for (Index i = 0; run.scales && i < rows; ++i) {
    losses[i] = static_cast<double>(run.scales[i]) * run.scales[i];
    norms[i] /= losses[i];
  }
  if (run.masses) std::copy_n(run.masses, rows, pulls);
  simd::Vec sum{};
  for (Index i = 0; i < rows; i += simd::kLanes) {
    const Term term = term_or_nan(simd::load(norms + i), (bandwidth / unit) * (bandwidth / unit));
    const simd::Vec mass = simd::load(pulls + i), area = mass * simd::load(losses + i);
    sum += term.loss * area;
    simd::store(losses + i, term.loss * area * unit * unit);
    simd::store(pulls + i, term.kernel * mass * share);
  }
  for (Index i = 0; run.terms && i < rows; ++i) run.terms[i] = static_cast<Real>(losses[i]);
  for (Index i = 0; cols == 1 && i < rows; ++i) {
    run.gradient[i] = static_cast<Real>(cells[i] * pulls[i]);
  }
  for (Index i = 0; cols > 1 && i < rows; ++i) {
    for (Index k = i * cols; k < (i + 1) * cols; ++k) {
      run.gradient[k] = static_cast<Real>(cells[k] * pulls[i]);
    }
  }
  return simd::sum(sum);
}

}  // namespace

template <class Real>
double batch_loss(const LossBatch<Real>& batch, double bandwidth, double share, Real* gradient,
                  Real* terms, Context& context) {
  const Index cols = batch.cols, per_task = task_rows(batch.rows, cols);
  // Errors are measured in this unit, so that their squares survive beside a tiny bandwidth.
  const double unit = std::min(bandwidth, 1.0);
  const bool in_floats = std::is_same_v<Real, float> && cols == 1 && !batch.weights &&
                         std::max(bandwidth, 1 / bandwidth) < kWidestForFloats;
  const Index block = in_floats ? kFloatBlock : std::clamp<Index>(kCachedCells / cols, 1, kBlock);

  // So that a block may start anywhere in the values.
  const auto extended = [&](const Real* values, Index count, std::vector<Real>& room) {
    if (!values || count >= batch.rows) return values;
    room.assign(values, values + count);
    room.resize(count + block);
    for (Index k = 0; k < block; ++k) room[count + k] = room[k];
    return static_cast<const Real*>(room.data());
  };
  std::vector<Real> mass_room, scale_room;
  const Real* masses = extended(batch.masses, batch.mass_count, mass_room);
  const Real* scales = extended(batch.scales, batch.scale_count, scale_room);

  Vector sums(ceil_div(batch.rows, per_task));
  context.parallel_for(length(sums), kCyclesPerCell * batch.rows * cols, [&](Index task, int) {
    const Index end = std::min(batch.rows, (task + 1) * per_task);
    Buffer<double> cells(in_floats ? 0 : block * cols);
    double sum = 0;
    for (Index first = task * per_task; first < end; first += block) {
      Run<Real> run{batch, gradient + first * cols, terms ? terms + first : nullptr};
      run.rows = std::min(block, end - first);
      run.outputs += first * cols;
      if (run.targets) run.targets += first * cols;
      if (masses) run.masses = masses + first % batch.mass_count;
      if (scales) run.scales = scales + first % batch.scale_count;
      if (!in_floats) {
        sum += sum_in_doubles(run, bandwidth, unit, share, cells.data());
      } else if constexpr (std::is_same_v<Real, float>) {
        sum += sum_in_floats(run, bandwidth, static_cast<float>(share));
      }
    }
    sums[task] = sum;
  });
  const double scale = in_floats ? bandwidth : unit;
  return total(sums) * share * scale * scale;
}

template double batch_loss(const LossBatch<float>&, double, double, float*, float*, Context&);
template double batch_loss(const LossBatch<double>&, double, double, double*, double*, Context&);

}  // namespace itl::zedm
