#include "density/column/kernels.hpp"

#include <cmath>

#include "density/tuning.hpp"
#include "infra/simd.hpp"

namespace itl::density {
namespace {

using simd::kLanes, simd::Vec;

constexpr double kFaintest = 16;      // Nats below its top at which a kernel ends, for the fit.
constexpr double kLeastRows = 0.2;    // A kernel with fewer is dropped.
constexpr double kLongestStep = 1.5;  // Of any parameter, in its kernel's unit.
constexpr double kLeastDamping = 0.01;
constexpr Index kMostSteps = 60;

// The values of u between which the kernel is within `depth` nats of its height at u = 0.
std::pair<double, double> reach_of(const Kernel& kernel, double depth) {
  const double root = std::sqrt(kernel.slope * kernel.slope + 2 * depth * kernel.bend);
  return {root + kernel.slope > 0 ? -2 * depth / (root + kernel.slope) : -kInfinity,
          root - kernel.slope > 0 ? 2 * depth / (root - kernel.slope) : kInfinity};
}

double sharpness(const Kernel& kernel) { return kernel.slope * kernel.slope + kernel.bend; }

// The same kernel about its highest point, in the unit over which it falls, and no narrower than
// the cells allow.
Kernel reframed(Kernel k, const Cells& cells) {
  k.bend = std::max(k.bend, 0.0);
  const double top = k.bend > 0 ? k.slope / k.bend : k.slope > 0 ? kInfinity : -kInfinity;
  const double origin = std::clamp(k.origin + top * k.unit, cells.low, cells.high);
  const double u = (origin - k.origin) / k.unit;
  k.level += (k.slope - k.bend * u / 2) * u;
  k.slope -= k.bend * u;
  const double fall = std::min(k.unit / std::sqrt(sharpness(k)), cells.high - cells.low);
  const double unit = std::max(fall, cells.narrowest[cells.find(origin)]), ratio = fall / k.unit;
  return {origin, unit, k.level + std::log(ratio), k.slope * ratio, k.bend * ratio * ratio};
}

}  // namespace

Index Cells::find(double place) const {
  const auto first = middles.begin();
  const Index cell =
      std::min<Index>(std::lower_bound(first, first + size, place) - first, size - 1);
  return cell -
         (cell > 0 && place - middles[cell - 1] < kTie * (middles[cell] - middles[cell - 1]));
}

ExpectedCounts::ExpectedCounts(const Kernel& kernel, const Cells& cells, double depth) {
  const auto [left, right] = reach_of(kernel, depth);
  begin = cells.find(kernel.origin + left * kernel.unit) / kLanes * kLanes;
  end = round_up(cells.find(kernel.origin + right * kernel.unit) + 1, kLanes);
  counts.resize(end - begin), places.resize(end - begin);
  const double scale = 1 / kernel.unit;
  Vec sum{};
  for (Index b = begin; b < end; b += kLanes) {
    const Vec u = (simd::load(&cells.middles[b]) - kernel.origin) * scale;
    const Vec count = simd::exp(simd::polynomial(u, kernel.level, kernel.slope, -kernel.bend / 2)) *
                      (simd::load(&cells.widths[b]) * scale);
    simd::store(&counts[b - begin], count);
    simd::store(&places[b - begin], count > 0 ? u : Vec{});
    sum += count;
  }
  rows = simd::sum(sum);
}

void add_heights(const Kernel& kernel, double weight, const Vector& places, double* out) {
  const auto [left, right] = reach_of(kernel, 3 * kFaintest);
  const auto position = [&](double u) {
    const double place = kernel.origin + u * kernel.unit;
    return std::lower_bound(places.begin(), places.end(), place) - places.begin();
  };
  for (Index i = position(left), end = position(right); i < end; i += kLanes) {
    const Vec u = (simd::load_first(&places[i], end - i) - kernel.origin) / kernel.unit;
    const Vec height = simd::exp(simd::polynomial(u, kernel.level, kernel.slope, -kernel.bend / 2));
    simd::store_first(out + i, simd::load_first(out + i, end - i) + weight / kernel.unit * height,
                      end - i);
  }
}

KernelFit::KernelFit(const Cells& cells, std::vector<Kernel> kernels)
    : cells_(&cells), expected_(cells.background), inverse_(expected_.size()) {
  for (const Kernel& given : kernels) {
    const Kernel kernel = reframed(given, cells);
    ExpectedCounts part(kernel, cells, kFaintest + std::max(kernel.level, 0.0));
    if (!(part.rows >= kLeastRows)) continue;
    for (Index b = part.begin; b < part.end; b += kLanes) {
      simd::store(&expected_[b],
                  simd::load(&expected_[b]) + simd::load(&part.counts[b - part.begin]));
    }
    kernels_.push_back(kernel);
    parts_.push_back(std::move(part));
  }
  Vec sum{};
  for (Index b = 0; b < length(expected_); b += kLanes) {
    const Vec expected = simd::load(&expected_[b]);
    simd::store(&inverse_[b], 1.0 / expected);
    sum += simd::load(&cells.counts[b]) * simd::log(expected) - expected;
  }
  log_likelihood_ = simd::sum(sum);
}

Vector KernelFit::gradient() const {
  Vector slopes;
  for (const ExpectedCounts& part : parts_) {
    Vec sums[kParameters] = {};
    for (Index b = part.begin; b < part.end; b += kLanes) {
      const Vec u = simd::load(&part.places[b - part.begin]);
      Vec term = (simd::load(&cells_->counts[b]) * simd::load(&inverse_[b]) - 1.0) *
                 simd::load(&part.counts[b - part.begin]);
      for (Vec& sum : sums) sum += term, term *= u;
    }
    for (const Vec& sum : sums) slopes.push_back(simd::sum(sum));
  }
  return slopes;
}

// In the coefficients of 1, u and u².
Columns KernelFit::information() const {
  const Index count = length(kernels_);
  Columns matrix(kParameters * count, kParameters * count, 0.0);
  for (Index k = 0; k < count; ++k) {
    for (Index l = 0; l <= k; ++l) {
      const ExpectedCounts &f = parts_[k], &g = parts_[l];
      const Index begin = std::max(f.begin, g.begin), end = std::min(f.end, g.end);
      if (begin >= end) continue;
      Vec sums[kParameters][kParameters] = {};
      for (Index b = begin; b < end; b += kLanes) {
        const Vec u = simd::load(&f.places[b - f.begin]), v = simd::load(&g.places[b - g.begin]);
        Vec term = simd::load(&f.counts[b - f.begin]) * simd::load(&inverse_[b]) *
                   simd::load(&g.counts[b - g.begin]);
        for (auto& row : sums) {
          const Vec once = term * v;
          row[0] += term, row[1] += once, row[2] += once * v;
          term *= u;
        }
      }
      for (Index p = 0; p < kParameters; ++p) {
        for (Index q = 0; q < kParameters; ++q) {
          matrix(kParameters * k + p, kParameters * l + q) = simd::sum(sums[p][q]);
        }
      }
    }
  }
  return matrix;
}

Columns KernelFit::covariance() const {
  Columns matrix = information();
  for (Index p = 0; p < matrix.rows(); ++p) matrix(p, p) += kLeastDamping;
  return stats::Cholesky(matrix).inverse();
}

Vector KernelFit::leverages() const {
  const Columns spread = covariance();
  Vector shares(cells_->size), slopes;
  std::vector<Index> parameters;
  for (Index b = 0; b < cells_->size; ++b) {
    slopes.clear(), parameters.clear();
    for (Index k = 0; k < length(kernels_); ++k) {
      const ExpectedCounts& part = parts_[k];
      if (b < part.begin || b >= part.end) continue;
      double slope = part.counts[b - part.begin] * inverse_[b];
      for (Index p = 0; p < kParameters; ++p, slope *= part.places[b - part.begin]) {
        slopes.push_back(slope), parameters.push_back(kParameters * k + p);
      }
    }
    shares[b] = stats::quadratic_form(spread, parameters, slopes);
  }
  return shares;
}

// A step that a limit would cut short is better planned without that parameter.
void KernelFit::hold_at_limits(const Vector& gradient, Columns& information) const {
  for (Index k = 0; k < length(kernels_); ++k) {
    const Kernel& kernel = kernels_[k];
    const Index slope = kParameters * k + 1, bend = slope + 1;
    const bool narrowest = kernel.unit < 1.001 * cells_->narrowest[cells_->find(kernel.origin)];
    const auto hold = [&](Index p) { information(p, p) = 1e4 * (information(p, p) + 1); };
    if (gradient[bend] > 0 ? kernel.bend < 1e-9 : narrowest) hold(bend);
    if (narrowest && gradient[slope] * kernel.slope > 0 && std::abs(kernel.slope) > 0.1)
      hold(slope);
  }
}

std::vector<Kernel> KernelFit::moved(const Vector& step) const {
  std::vector<Kernel> kernels = kernels_;
  const double share = std::min(1.0, kLongestStep / largest_magnitude(step));
  for (Index k = 0; k < length(kernels); ++k) {
    kernels[k].level += share * step[kParameters * k];
    kernels[k].slope += share * step[kParameters * k + 1];
    kernels[k].bend -= share * 2 * step[kParameters * k + 2];
  }
  return kernels;
}

void KernelFit::maximise(Context& context) {
  double damping = 1;
  for (Index steps = 0; steps < kMostSteps && !kernels_.empty();) {
    context.checkpoint();
    const Vector slopes = gradient();
    Columns matrix = information();
    hold_at_limits(slopes, matrix);
    for (double added = 0; steps++ < kMostSteps; damping *= 5) {
      for (Index p = 0; p < matrix.rows(); ++p) matrix(p, p) += damping - added;
      added = damping;
      const Vector step = stats::Cholesky(matrix).solve(slopes);
      const double predicted = dot(step, slopes) / 2;
      if (!(predicted > kSettled)) return;
      KernelFit tried(*cells_, moved(step));
      const double gain = tried.log_likelihood_ - log_likelihood_;
      if (!(gain > 0)) continue;
      *this = std::move(tried);
      damping = std::max(damping * (gain > predicted / 2 ? 0.3 : 1.7), kLeastDamping);
      break;
    }
  }
}

}  // namespace itl::density
