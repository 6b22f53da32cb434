#include "zedm/output_scales.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "infra/simd.hpp"
#include "infra/vectors.hpp"

namespace itl::zedm {
namespace {

using simd::kLanes;
using simd::Vec;

// Each row of `values` has one column in each lane. Batcher's merge exchange has no branch on the
// data, so it sorts them all at once.
void sort_lanes(Vector& values) {
  const Index rows = length(values) / kLanes;
  double* const cells = values.data();
  Index top = 1;
  while (2 * top < rows) top *= 2;
  for (Index p = top; p > 0; p /= 2) {
    for (Index q = 2 * top, first = 0, gap = p; q > p; q /= 2, first = p, gap = q - p) {
      // The rows i with (i & p) == first.
      for (Index i = first; i + gap < rows; i = first ? (i + 1) | p : ((i | p) + 1) & ~p) {
        const Vec a = simd::load(cells + i * kLanes), b = simd::load(cells + (i + gap) * kLanes);
        simd::store(cells + i * kLanes, simd::min(a, b));
        simd::store(cells + (i + gap) * kLanes, simd::max(a, b));
      }
    }
  }
}

struct Spread {
  Vec centre, distance;
  Vec apart;  // The number of values that differ from the centre.
};

// Each lane's median, and the upper median distance to it without ties. It overwrites the values.
Spread spread_of(Vector& values) {
  const Index rows = length(values) / kLanes;
  sort_lanes(values);
  Spread found{simd::load(&values[(rows - 1) / 2 * kLanes]), Vec{}, Vec{}};
  for (Index at = 0; at < length(values); at += kLanes) {
    const Vec distance = simd::abs(simd::load(&values[at]) - found.centre);
    found.apart += distance == 0 ? Vec{} : simd::broadcast(1);
    simd::store(&values[at], distance);
  }
  sort_lanes(values);
  for (Index lane = 0; lane < kLanes; ++lane) {
    const Index middle = rows - std::max<Index>(1, (static_cast<Index>(found.apart[lane]) + 1) / 2);
    found.distance[lane] = values[middle * kLanes + lane];
  }
  return found;
}

Vec deviation_of(const Vector& values) {
  const auto rows = static_cast<double>(length(values) / kLanes);
  Vec sum{}, squares{};
  for (Index at = 0; at < length(values); at += kLanes) sum += simd::load(&values[at]);
  for (Index at = 0; at < length(values); at += kLanes) {
    const Vec distance = simd::load(&values[at]) - sum / rows;
    squares += distance * distance;
  }
  for (Index lane = 0; lane < kLanes; ++lane) squares[lane] = std::sqrt(squares[lane] / rows);
  return squares;
}

}  // namespace

template <class Real>
bool output_scales(const OutputBatch<Real>& batch, Index step, const ScaleRule& rule, double size,
                   Real* scales) {
  const std::vector<Index> starts = sample_starts(batch.rows, batch.cols, batch.places, step);
  const Index rows = length(starts);
  Vector values(rows * kLanes);
  std::fill_n(scales, batch.cols, Real{1});
  bool narrower = false;
  for (Index first = 0; first < batch.cols; first += kLanes) {
    const Index lanes = std::min<Index>(kLanes, batch.cols - first);
    const auto sample = [&](auto value_at) -> Vector& {
      for (Index k = 0; k < rows; ++k) {
        if (lanes == kLanes && batch.places == 1) {  // The compiler then uses vectors.
          Vec row;
          for (Index lane = 0; lane < kLanes; ++lane)
            row[lane] = value_at(starts[k] + first + lane);
          simd::store(&values[k * kLanes], row);
          continue;
        }
        for (Index lane = 0; lane < lanes; ++lane) {
          values[k * kLanes + lane] = value_at(starts[k] + (first + lane) * batch.places);
        }
      }
      return values;
    };
    // A scale only grows from here, so outputs of the common size are spared the rest.
    Vec wanted{}, margin = simd::broadcast((1 + rule.doubt / rows) / size);
    const auto raise = [&](Vec floor) {
      wanted = simd::max(wanted, floor);
      bool below = false;
      for (Index lane = 0; lane < lanes; ++lane) below |= wanted[lane] * margin[lane] < 1;
      return below;
    };
    if (!raise(rule.outputs * deviation_of(sample([&](Index at) { return batch.outputs[at]; })))) {
      continue;
    }
    const Spread targets = spread_of(sample([&](Index at) { return batch.targets[at]; }));
    margin = (1 + rule.doubt / targets.apart) / size;
    if (!raise(rule.targets * targets.distance)) continue;
    const Spread errors =
        spread_of(sample([&](Index at) { return batch.targets[at] - batch.outputs[at]; }));
    narrower |=
        raise(simd::max(rule.errors * errors.distance, rule.offset * simd::abs(errors.centre)));
    for (Index lane = 0; lane < lanes; ++lane) {
      const double scale = wanted[lane] * margin[lane];
      if (scale < 1) scales[first + lane] = static_cast<Real>(std::max(scale, rule.least));
    }
  }
  return narrower;
}

template bool output_scales(const OutputBatch<float>&, Index, const ScaleRule&, double, float*);
template bool output_scales(const OutputBatch<double>&, Index, const ScaleRule&, double, double*);

}  // namespace itl::zedm
