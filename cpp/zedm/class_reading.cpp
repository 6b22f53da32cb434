#include "zedm/class_reading.hpp"

#include <cmath>

#include "stats/quantile.hpp"
#include "zedm/label_tally.hpp"
#include "zedm/row_blocks.hpp"

namespace itl::zedm {
namespace {

// Both fill the rows from `first` to `end`, and return their mass.

// Without branches, which labels in random order would defeat.
template <class Real>
double fill_one_output(const ClassBatch<Real> batch, Index first, Index end, Real* errors,
                       Real* masses) {
  const Real of_zero = batch.weights ? batch.weights[0] : 1,
             of_one = batch.weights ? batch.weights[1] : 1;
  Index counted = 0, zeros = 0, ones = 0;
  for (Index i = first; i < end; ++i) {
    const std::int64_t label = batch.classes[i];
    const bool counts = label != batch.ignore_index;
    counted += counts, zeros += counts & (label == 0), ones += counts & (label == 1);
    errors[i] = batch.outputs[i] + (label == 0 ? Real{1} : Real{-1});
  }
  for (Index i = first; masses && i < end; ++i)
    masses[i] = batch.classes[i] == 0 ? of_zero : of_one;
  for (Index i = first; counted < end - first && i < end; ++i) {
    const bool counts = batch.classes[i] != batch.ignore_index;
    errors[i] = counts ? errors[i] : 0;
    if (masses) masses[i] = counts ? masses[i] : 0;
  }
  return zeros + ones < counted ? std::nan("") : 1.0 * zeros * of_zero + 1.0 * ones * of_one;
}

template <class Real>
double fill_outputs(const ClassBatch<Real> batch, Index first, Index end, Real* errors,
                    Real* masses) {
  const Index cols = batch.cols;
  for (Index k = first * cols; k < end * cols; ++k) errors[k] = batch.outputs[k] + 1;
  double sum = 0;
  for (Index i = first; i < end; ++i) {
    const std::int64_t label = batch.classes[i];
    Real mass = 0;
    if (label == batch.ignore_index) {
      std::fill_n(errors + i * cols, cols, 0);
    } else if (0 <= label && label < cols) {
      errors[i * cols + label] = batch.outputs[i * cols + label] - 1;
      mass = batch.weights ? batch.weights[label] : 1;
    } else {
      return std::nan("");
    }
    sum += mass;
    if (masses) masses[i] = mass;
  }
  return sum;
}

template <class Real>
double length_of(const Real* values, Index count) {
  double squares[2 * simd::kLanes] = {}, sum = 0;
  Index k = 0;
  for (; k + 2 * simd::kLanes <= count; k += 2 * simd::kLanes) {
    for (Index j = 0; j < 2 * simd::kLanes; ++j) squares[j] += 1.0 * values[k + j] * values[k + j];
  }
  for (Index j = 0; k > 0 && j < 2 * simd::kLanes; ++j) sum += squares[j];
  for (; k < count; ++k) sum += 1.0 * values[k] * values[k];
  return std::sqrt(sum);
}

}  // namespace

template <class Real>
ClassReading read_classes(const ClassBatch<Real>& batch, Index step, Real* errors, Real* masses,
                          Context& context) {
  const Index cols = batch.cols, per_task = task_rows(batch.rows, cols);
  const auto fill = cols == 1 ? fill_one_output<Real> : fill_outputs<Real>;
  Vector sums(ceil_div(batch.rows, per_task)), lengths(ceil_div(batch.rows, step));
  context.parallel_for(length(sums), kCyclesPerCell * batch.rows * cols, [&](Index task, int) {
    const Index first = task * per_task, end = std::min(first + per_task, batch.rows);
    sums[task] = fill(batch, first, end, errors, masses);
    for (Index k = ceil_div(first, step); !std::isnan(sums[task]) && k * step < end; ++k) {
      lengths[k] = length_of(errors + k * step * cols, cols);
    }
  });
  ClassReading found{total(sums), total(lengths), std::nan("")};
  if (!std::isfinite(found.mass + found.total)) return found;
  const auto counts = [&](Index k) {
    return masses ? masses[k * step] > 0 : batch.classes[k * step] != batch.ignore_index;
  };
  if (cols <= 2) {
    const double unit = 0.5 / std::sqrt(static_cast<double>(cols));
    LabelTally tally;
    for (Index k = 0; k < length(lengths); ++k) {
      if (counts(k)) tally.add(lengths[k] * unit, batch.classes[k * step] == 1);
    }
    return {found.mass, found.total, tally.worst(), tally.dissent()};
  }
  Index kept = 0;
  for (Index k = 0; k < length(lengths); ++k) {
    lengths[kept] = lengths[k];
    kept += counts(k);
  }
  lengths.resize(kept);
  if (kept > 0) found.size = stats::median(std::move(lengths));
  return found;
}

template ClassReading read_classes(const ClassBatch<float>&, Index, float*, float*, Context&);
template ClassReading read_classes(const ClassBatch<double>&, Index, double*, double*, Context&);

}  // namespace itl::zedm
