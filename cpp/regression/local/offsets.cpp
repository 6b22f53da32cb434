#include "regression/local/offsets.hpp"

namespace itl::regression::local {
namespace {

// Each step takes one pass over the columns of numbers, and must gain this many noise variances.
constexpr Index kMostOffsetSteps = 10;
constexpr double kLeastOffsetGain = 1;
// A column's offsets lose this multiple of the share of their variance that noise would give.
constexpr double kOffsetCaution = 2;

// What a smoother of the columns of numbers alone leaves of some values at the sites.
class SharedSurface {
 public:
  SharedSurface(const Layout& layout, const Sites& sites, const Vector& widths)
      : layout_(layout.numbers_only()), sites_(sites) {
    sites_.places = Columns(sites.count(), layout_.axes());
    for (Index a = 0; a < layout.axes(); ++a) {
      if (!layout.is_numeric(layout.column_of(a))) continue;
      std::copy_n(sites.places.col(a), sites.count(), sites_.places.col(length(widths_)));
      widths_.push_back(widths[layout.column_of(a)]);
    }
  }

  Vector residuals(Vector values, Context& context) {
    sites_.means = values;
    const auto fits =
        widths_.empty() ? left_out_means(sites_)
                        : left_out_fits(Smoother(layout_, sites_.places, sites_.weights, values, 1),
                                        sites_, first_indices(sites_.count()), widths_, context);
    for (Index s = 0; s < length(values); ++s) values[s] -= fits[s].fit;
    return values;
  }

 private:
  Layout layout_;
  Sites sites_;
  Vector widths_;
};

// Offsets, and what they take off the residuals.
struct OffsetStep {
  Vector offsets, effects;
};

// Least squares, by steps along each level's mean residual that are made orthogonal to the earlier
// ones. The ridge holds back offsets that the surface could explain as well.
Vector fitted_offsets(const Layout& layout, const Sites& sites, const Vector& widths,
                      double variance, Context& context) {
  const Vector& weights = sites.weights;
  const double ridge = variance / (sites.deviation() * sites.deviation() + variance);
  const auto inner = [&](const OffsetStep& a, const OffsetStep& b) {
    return dot(product(a.effects, weights), b.effects) + ridge * dot(a.offsets, b.offsets);
  };
  const auto take_off = [&](OffsetStep& from, const OffsetStep& step) {
    const double size = inner(step, step), multiple = size > 0 ? inner(from, step) / size : 0;
    from = {plus(from.offsets, step.offsets, -multiple),
            plus(from.effects, step.effects, -multiple)};
    return multiple * multiple * size;
  };
  SharedSurface surface(layout, sites, widths);
  // The offsets so far, negated, and the residuals that they leave.
  OffsetStep left{Vector(layout.axes(), 0.0), surface.residuals(sites.means, context)};
  std::vector<OffsetStep> steps;
  while (length(steps) < kMostOffsetSteps) {
    OffsetStep step{Vector(layout.axes(), 0.0), {}};
    for (Index a = 0; a < layout.axes(); ++a) {
      if (layout.is_numeric(layout.column_of(a))) continue;
      const Vector place(sites.places.col(a), sites.places.col(a) + sites.count());
      const Vector own = product(place, weights);
      step.offsets[a] =
          (dot(own, left.effects) + ridge * left.offsets[a]) / (dot(own, place) + ridge);
    }
    step.effects = surface.residuals(offsets_at(sites.places, step.offsets), context);
    for (const OffsetStep& earlier : steps) take_off(step, earlier);
    if (!(take_off(left, step) > kLeastOffsetGain * variance)) break;
    steps.push_back(std::move(step));
  }
  return scaled(left.offsets, -1);
}

}  // namespace

Vector level_offsets(const Layout& layout, const Sites& sites, const Vector& widths,
                     double variance, Context& context) {
  Vector offsets(layout.axes(), 0.0);
  if (layout.numbers_only().columns() == layout.columns() || !(variance > 0)) return offsets;
  const Vector fitted = fitted_offsets(layout, sites, widths, variance, context);
  for (Index begin = 0, end = 0; begin < layout.axes(); begin = end) {
    Vector own(layout.axes(), 0.0);
    for (; end < layout.axes() && layout.column_of(end) == layout.column_of(begin); ++end)
      own[end] = fitted[end];
    Vector values = offsets_at(sites.places, own);
    const double mean = dot(values, sites.weights) / total(sites.weights);
    for (double& value : values) value -= mean;
    const double squares = dot(product(values, values), sites.weights);
    const double chance = kOffsetCaution * (end - begin) * variance;
    if (!(squares > chance)) continue;
    // An unseen level lies at 0 on every axis, and is to get the mean.
    const double shift = end - begin > 1 ? mean / Layout::kLevelPlace : 0;
    for (Index a = begin; a < end; ++a) offsets[a] = (own[a] - shift) * (1 - chance / squares);
  }
  return offsets;
}

Vector offsets_at(const Columns& places, const Vector& offsets) {
  Vector sums(places.rows(), 0.0);
  for (Index a = 0; a < places.cols(); ++a) {
    for (Index i = 0; offsets[a] != 0 && i < places.rows(); ++i)
      sums[i] += offsets[a] * places(i, a);
  }
  return sums;
}

}  // namespace itl::regression::local
