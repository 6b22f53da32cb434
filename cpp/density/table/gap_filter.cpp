#include "density/table/gap_filter.hpp"

#include <utility>

#include "infra/random.hpp"

namespace itl::density {
namespace {

using simd::kLanes, simd::Vec;

// A cut normal's log density is expanded in its mean within so many deviations of the number, so
// that the parabola still finds the top when a wild cell has led the mean far off.
constexpr double kExpansionReach = 2;
constexpr double kUncut = 1e100;

// The mean and the variance of a cell that may be an atom, and its chance of being none.
struct Blend {
  Vec mean, variance;
  double smooth = 1;
};

Blend with_atoms(Blend number, const Vector& places, const double* log_chances) {
  if (places.empty()) return number;
  const double smooth = std::exp(log_chances[length(places)]);
  Vec shift{}, squares = smooth * number.variance;
  for (Index i = 0; i < length(places); ++i) {
    const Vec distance = places[i] - number.mean, pull = std::exp(log_chances[i]) * distance;
    shift += pull, squares += pull * distance;
  }
  return {number.mean + shift, squares - shift * shift, smooth};
}

}  // namespace

GapFilter::GapFilter(const Layout& layout, bool cut)
    : layout_(layout),
      cut_(cut),
      cells_(layout.dims()),
      signs_(layout.dims()),
      slots_used_(layout.dims() + 1, 0),
      joining_(layout.dims()),
      effects_(layout.dims()) {}

void GapFilter::load(const Coded& rows, Index first) {
  const Index d = layout_.dims();
  Vec passed{};
  gap_columns_.clear();
  for (Index a = 0; a < d; ++a) {
    cells_[a].place = simd::load(rows.places.col(a) + first);
    cells_[a].is_smooth = simd::load(rows.smooth.col(a) + first) > 0;
    const Vec gaps = rows.gaps.cols() ? simd::load(rows.gaps.col(a) + first) : Vec{};
    joining_[a] = gaps > 0 ? passed : simd::broadcast(-1);
    passed += gaps;
    slots_ = slots_used_[a + 1] = simd::largest(passed);
    gap_columns_.resize(slots_ * kLanes, d);
    for (int lane = 0; lane < kLanes; ++lane) {
      if (gaps[lane] > 0) gap_columns_[static_cast<Index>(joining_[a][lane]) * kLanes + lane] = a;
    }
  }
  for (Buffer<Vec>* part : {&means_, &slopes_, &gains_}) part->resize(slots_);
  covariances_.resize(slots_ * slots_), responses_.resize(slots_ * d);
}

template <GapFilter::Task kTask>
Vec GapFilter::run(Kernel kernel) {
  const Index d = kernel.dims, m = slots_;
  std::fill(means_.begin(), means_.end(), Vec{});
  std::fill(gains_.begin(), gains_.end(), Vec{});
  std::fill(covariances_.begin(), covariances_.end(), Vec{});
  if (kTask == kExpand) std::fill(responses_.begin(), responses_.end(), Vec{});
  const Vec one = simd::broadcast(1);
  Vec sum = simd::broadcast(kernel.log_weight()), widths = one;
  for (Index a = 0; a < d; ++a) {
    Cell& cell = cells_[a];
    const double *slopes = kernel.slopes(a), own = kernel.deviation(a);
    const double low = cut_ ? layout_.lows[a] : -kUncut, high = cut_ ? layout_.highs[a] : kUncut;
    const Index used = slots_used_[a];
    const bool joins = simd::lanes_set(joining_[a] >= 0);

    // The prediction. The gains are its covariances with the slots.
    Vec mean = simd::broadcast(kernel.intercept(a)), unsure{};
    for (Index b = 0; b < a; ++b) mean += slopes[b] * cells_[b].place;
    for (Index j = 0; j < used; ++j) {
      const Index* columns = &gap_columns_[j * kLanes];
      Vec slope;
      for (int lane = 0; lane < kLanes; ++lane)
        slope[lane] = slopes[std::min(columns[lane], a - 1)];
      slopes_[j] = slope;  // A slot that a row has yet to fill holds zeros.
      mean += slope * means_[j];
    }
    for (Index j = 0; j < used; ++j) {
      Vec gain{};
      for (Index i = 0; i < used; ++i) gain += covariances_[j * m + i] * slopes_[i];
      gains_[j] = gain, unsure += gain * slopes_[j];
    }
    unsure = simd::max(unsure, Vec{});
    const Vec variance = own * own + unsure;
    const Vec deviation = used ? square_root(variance) : simd::broadcast(own);

    // The log density's value and its first two derivatives in the mean.
    const Vec x = kTask == kFill ? cell.place + own * signs_[a] : cell.place;
    Vec anchor = mean;
    if (kTask == kExpand) {
      cell.prior = CutNormal(mean, deviation, low, high);
      const Vec reach = kExpansionReach * cell.prior.deviation;
      anchor = cell.is_smooth ? clamped(mean, x - reach, x + reach) : mean;
    }
    const CutNormal normal(anchor, deviation, low, high);
    const auto moments =
        kTask == kExpand || used || joins ? normal.moments() : CutNormal::Moments{};
    const Vec z = (x - normal.centre) * normal.inverse, lean = z - moments.mean;
    const Vec shift = kTask == kExpand ? (mean - normal.centre) * normal.inverse : Vec{};
    const Vec precision = used ? 1.0 / variance : normal.inverse * normal.inverse;
    const Vec pull =
        cell.is_smooth ? (lean - moments.variance * shift) * normal.deviation * precision : Vec{};
    const Vec information = cell.is_smooth ? moments.variance * precision : Vec{};
    const Vec height = (lean - 0.5 * moments.variance * shift) * shift - 0.5 * z * z - kLogSqrt2Pi;
    sum += cell.log_height = cell.is_smooth ? height : Vec{};
    widths *= cell.width = cell.is_smooth ? normal.inside * normal.deviation : one;
    if (kTask != kFill && ((a + 1) % kMostFactors == 0 || a + 1 == d))
      sum -= simd::log(std::exchange(widths, one));

    if (kTask == kExpand) {
      cell.slope = cell.curvature = Vec{};
      for (Index b = 0; b < a; ++b) {
        Vec effect = simd::broadcast(slopes[b]);
        for (Index j = 0; j < used; ++j) effect += slopes_[j] * responses_[b * m + j];
        cells_[b].slope += effect * pull, cells_[b].curvature += effect * effect * information;
        for (Index j = 0; j < used; ++j) responses_[b * m + j] -= gains_[j] * information * effect;
        effects_[b] = effect;
      }
      for (Index j = 0; j < used; ++j)
        responses_[a * m + j] = cell.is_smooth ? gains_[j] * precision : Vec{};
    }
    for (Index j = 0; j < used; ++j) {
      means_[j] += gains_[j] * pull;
      const Vec drop = gains_[j] * information;
      for (Index i = 0; i < used; ++i) covariances_[j * m + i] -= drop * gains_[i];
    }
    if (!joins) continue;

    Blend gap{normal.centre + normal.deviation * moments.mean,
              normal.deviation * normal.deviation * moments.variance};
    if (cut_)
      gap = with_atoms(gap, layout_.atom_places[a], kernel.log_chances() + layout_.first_atoms[a]);
    // The derivative of its mean in the prediction's.
    const Vec follows =
        gap.smooth * moments.variance * normal.deviation * normal.deviation * precision;
    if (kTask == kFill)
      gap.mean += signs_[a] * square_root(simd::abs(gap.variance - follows * follows * unsure));
    for (Index j = 0; j < slots_used_[a + 1]; ++j) {
      const simd::Mask takes = joining_[a] == static_cast<double>(j);
      if (!simd::lanes_set(takes)) continue;
      const auto set = [&](Vec& entry, Vec value) { entry = takes ? value : entry; };
      set(means_[j], gap.mean), set(covariances_[j * m + j], gap.variance);
      for (Index i = 0; i < j; ++i) {
        set(covariances_[j * m + i], follows * gains_[i]);
        covariances_[i * m + j] = covariances_[j * m + i];
      }
      for (Index b = 0; kTask == kExpand && b < a; ++b)
        set(responses_[b * m + j], follows * effects_[b]);
    }
  }
  return sum;
}

Vec GapFilter::log_kernel(Kernel kernel) { return run<kScore>(kernel); }

Vec GapFilter::expand(Kernel kernel) { return run<kExpand>(kernel); }

// With noise on each number and on each gap, the filter's mean is a draw.
void GapFilter::fill(Kernel kernel, Index first_seed, Columns& places, Index first) {
  for (int lane = 0; lane < kLanes; ++lane) {
    Random random(first_seed + lane);
    std::uint64_t bits = 0;
    for (Index a = 0; a < kernel.dims; ++a, bits >>= 1) {
      if (a % 64 == 0) bits = random.next();
      signs_[a][lane] = 2.0 * static_cast<int>(bits & 1) - 1;
    }
  }
  run<kFill>(kernel);
  for (Index j = 0; j < slots_; ++j) {
    for (int lane = 0; lane < kLanes; ++lane) {
      const Index a = gap_columns_[j * kLanes + lane];
      if (a < kernel.dims) places(first + lane, a) = means_[j][lane];
    }
  }
}

}  // namespace itl::density
