#include "zedm/batch_reading.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "infra/simd.hpp"
#include "stats/quantile.hpp"
#include "stats/scale.hpp"
#include "zedm/label_tally.hpp"

namespace itl::zedm {
namespace {

double capped_total(const Vector& values, double cap) {
  simd::Vec sum{};
  for (Index i = 0; i < length(values); i += simd::kLanes) {
    const simd::Vec sizes = simd::abs(simd::load_first(&values[i], length(values) - i));
    sum += simd::min(simd::broadcast(cap), sizes);
  }
  return simd::sum(sum);
}

// Pairs each value with the one as far from the other end. A constant drops out of the differences.
void subtract_reversed(Vector& values) {
  for (Index low = 0, high = length(values) - 1; low <= high; ++low, --high) {
    values[low] = values[high] = values[low] - values[high];
  }
}

// The moments of the outputs and the errors, each row weighed by the kernel at its error.
void read_moments(const Vector& outputs, const Vector& errors, double reach, BatchReading& found) {
  using simd::Vec;
  const Index count = length(errors);
  const double inverse = 1 / reach;
  Vector kernels(round_up(count, simd::kLanes));
  Vec mass{}, output_sum{}, error_sum{};
  for (Index i = 0; i < count; i += simd::kLanes) {
    const Vec error = simd::load_first(&errors[i], count - i);
    const Vec z = (error - found.offset) * inverse;
    const Vec kernel = simd::first_lanes(count - i) ? simd::exp(-0.5 * z * z) : Vec{};
    simd::store(&kernels[i], kernel);
    mass += kernel;
    output_sum += kernel * (simd::load_first(&outputs[i], count - i) - outputs[0]);
    error_sum += kernel * (error - found.offset);
  }
  const double total = simd::sum(mass);
  if (!(total > 0)) return;
  const double output_mean = outputs[0] + simd::sum(output_sum) / total;
  const double error_mean = found.offset + simd::sum(error_sum) / total;
  Vec output_squares{}, error_squares{}, products{};
  for (Index i = 0; i < count; i += simd::kLanes) {
    const Vec kernel = simd::load(&kernels[i]);
    const Vec output = simd::load_first(&outputs[i], count - i) - output_mean;
    const Vec error = simd::load_first(&errors[i], count - i) - error_mean;
    output_squares += kernel * output * output;
    error_squares += kernel * error * error;
    products += kernel * output * error;
  }
  found.output_deviation = std::sqrt(simd::sum(output_squares) / total);
  const double both = found.output_deviation * std::sqrt(simd::sum(error_squares) / total);
  found.correlation = both > 0 ? simd::sum(products) / total / both : 0;
}

// Sets the last five fields, unless a third value turns up among the targets.
template <class Real>
void read_labels(const OutputBatch<Real>& batch, const std::vector<Index>& starts, Index step,
                 const Real* weights, BatchReading& found) {
  Real low = batch.targets[0], high = low;
  for (Index k = 0; k < length(starts); k += step) {
    for (Index col = 0; col < batch.cols; ++col) {
      const Real target = batch.targets[starts[k] + col * batch.places];
      if (target == low || target == high) continue;
      if (low != high) return;
      (target < low ? low : high) = target;
    }
  }
  found.gap = static_cast<double>(high) - low;
  found.one_value = low == high;
  found.two_values = low < high;
  if (!found.two_values) return;
  for (Index col = 0; col < batch.cols; ++col) {
    const bool counts = !weights || weights[col] > 0;
    LabelTally tally;
    for (Index k = 0; k < length(starts); k += step) {
      const Index at = starts[k] + col * batch.places;
      const double size = counts ? std::abs(batch.targets[at] - batch.outputs[at]) : 0;
      tally.add(size / found.gap, batch.targets[at] == high);
    }
    found.worst = std::max(found.worst, tally.worst());
    found.dissent += tally.dissent() / batch.cols;
  }
}

}  // namespace

std::vector<Index> sample_starts(Index rows, Index cols, Index places, Index step) {
  std::vector<Index> starts(ceil_div(rows * places, step));
  const Index leap = step / places * cols * places + step % places;
  for (Index k = 0, start = 0, place = 0; k < length(starts); ++k) {
    starts[k] = start;
    start += leap;
    if ((place += step % places) >= places) {
      place -= places;
      start += (cols - 1) * places;
    }
  }
  return starts;
}

template <class Real>
BatchReading read_batch(const OutputBatch<Real>& batch, Index step, Index median_step, double reach,
                        bool sees_offset, bool seeks_labels, const Real* weights) {
  const std::vector<Index> starts = sample_starts(batch.rows, batch.cols, batch.places, step);
  const auto sample = [&](Index col, Index every, auto value_at) {
    Vector values(ceil_div(length(starts), every));
    for (Index k = 0; k < length(values); ++k) {
      values[k] = value_at(starts[k * every] + col * batch.places);
    }
    return values;
  };
  const auto error_at = [&](Index at) { return batch.targets[at] - batch.outputs[at]; };

  BatchReading found;
  Index worst = 0;
  for (Index col = 0; col < batch.cols; ++col) {
    Vector errors = sample(col, median_step, error_at);
    if (weights && weights[col] == 0) errors = scaled(std::move(errors), 0);
    found.total += capped_total(errors, kInfinity);
    if (!sees_offset) subtract_reversed(errors);
    if (const double misfit = capped_total(errors, reach); misfit > found.misfit) {
      found.misfit = misfit;
      worst = col;
    }
  }
  const Vector errors = sample(worst, 1, error_at);
  found.total += capped_total(errors, kInfinity);
  if (!std::isfinite(found.total)) return {found.total};

  Vector few = sample(worst, median_step, error_at);
  found.offset = stats::median(few);
  found.error_deviation = stats::robust_deviation(std::move(few), {}, found.offset);
  few = sample(worst, median_step, [&](Index at) { return batch.targets[at]; });
  const double centre = stats::median(few);
  found.target_deviation = stats::robust_deviation(std::move(few), {}, centre);
  read_moments(sample(worst, 1, [&](Index at) { return batch.outputs[at]; }), errors, reach, found);
  if (seeks_labels) read_labels(batch, starts, median_step, weights, found);
  return found;
}

template BatchReading read_batch(const OutputBatch<float>&, Index, Index, double, bool, bool,
                                 const float*);
template BatchReading read_batch(const OutputBatch<double>&, Index, Index, double, bool, bool,
                                 const double*);

}  // namespace itl::zedm
