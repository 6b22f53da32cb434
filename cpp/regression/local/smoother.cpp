#include "regression/local/smoother.hpp"

#include <cmath>

#include "infra/simd.hpp"

namespace itl::regression::local {
namespace {

using engine::Factor;

// The sums' accuracy, and the share of a sum below which what is left of it is taken for error.
// Single precision would save a fifth of the time, and lose the slopes of nearly collinear columns.
constexpr double kRtol = 1e-10, kRidge = 1e-9;
// Under a kernel this many ranges wide, the grid's error would show in the slopes.
constexpr double kSmallTermsFrom = 90;

class StoredSums final : public engine::Sink {
 public:
  explicit StoredSums(Columns& sums) : sums_(sums) {}

  void take(Index, const engine::RowBlock& block) override {
    for (Index i = 0; i < block.count; ++i) {
      const double unit = block.exponents ? simd::exp2(simd::broadcast(block.exponents[i]))[0] : 1;
      for (Index t = 0; t < sums_.cols(); ++t) sums_(block.row(i), t) = unit * block.term(t)[i];
    }
  }

 private:
  Columns& sums_;
};

// The terms are 1, each z_a, and then z_a z_b for b <= a.
Index product_term(Index slopes, Index a, Index b) { return 1 + slopes + a * (a + 1) / 2 + b; }

}  // namespace

Queries Queries::subset(const std::vector<Index>& positions) const {
  if (length(positions) == places.rows()) return *this;
  Queries some{places.gather(positions.data(), length(positions))};
  if (!weights.empty())
    some.weights = gathered(weights, positions), some.sums = gathered(sums, positions);
  return some;
}

Queries left_out_queries(const Scale& scale, const Sites& sites) {
  return {scale.places, sites.singles, product(sites.singles, sites.means), true};
}

Smoother::Smoother(const Layout& layout, const Scale& scale, const Vector& weights,
                   const Vector& means, double least_precision)
    : layout_(layout),
      scale_(scale),
      weights_(scale.places, column_of(weights), true),
      targets_(scale.places, column_of(product(weights, means)), true),
      floor_(least_precision / 2) {}

Vector Smoother::spans(const Vector& widths) const {
  Vector spans = scale_.deviations;
  for (Index c = 0; c < length(widths); ++c) spans[c] = std::min(spans[c], widths[c]);
  return spans;
}

Columns Smoother::sums_of(const engine::Engine& engine, const Queries& queries,
                          const Vector& widths, bool second_order, Context& context) const {
  engine::Query query{queries.are_sites ? nullptr : &queries.places, false,
                      layout_.per_axis(widths)};
  query.floor = floor_;
  const std::vector<Index>& slopes = layout_.slopes();
  for (const Index a : slopes) {
    query.terms.push_back({{Factor::kDifference, a}, {}});
    query.small_terms |= query.widths[a] > kSmallTermsFrom * scale_.ranges[layout_.column_of(a)];
  }
  for (Index a = 0; second_order && a < length(slopes); ++a) {
    for (Index b = 0; b <= a; ++b) {
      query.terms.push_back({{Factor::kDifference, slopes[a]}, {Factor::kDifference, slopes[b]}});
    }
  }
  Columns sums(queries.places.rows(), length(query.terms));
  StoredSums sink(sums);
  engine.run(query, {engine::Method::kAuto, kRtol, {}}, sink, context);
  return sums;
}

// With u = (x - mean) / h, the sums follow from those about the mean, where Σ w_j u_j = 0.
Moments Smoother::global_moments(const Columns& queries) const {
  const Index d = length(layout_.slopes()), n = places().rows(), count = queries.rows();
  const Vector w(weights(), weights() + n), wy(weighted_targets(), weighted_targets() + n);
  const double weight = total(w), sum = total(wy);
  Moments found{Columns(count, product_term(d, d, 0), weight), Columns(count, 1 + d, sum),
                scale_.ranges};
  std::vector<Vector> own(d, Vector(n)), asked(d, Vector(count));
  for (Index a = 0; a < d; ++a) {
    const Index axis = layout_.slopes()[a];
    const double h = found.widths[layout_.column_of(axis)], origin = places()(0, axis);
    for (Index j = 0; j < n; ++j) own[a][j] = (places()(j, axis) - origin) / h;
    const double mean = dot(own[a], w) / weight;
    for (double& u : own[a]) u -= mean;
    const double with_targets = dot(own[a], wy);
    for (Index i = 0; i < count; ++i) {
      asked[a][i] = (queries(i, axis) - origin) / h - mean;
      found.of_weights(i, 1 + a) = weight * asked[a][i];
      found.of_targets(i, 1 + a) = sum * asked[a][i] - with_targets;
    }
    const Vector weighted = product(own[a], w);
    for (Index b = 0; b <= a; ++b) {
      const double scatter = dot(weighted, own[b]);
      double* out = found.of_weights.col(product_term(d, a, b));
      for (Index i = 0; i < count; ++i) out[i] = weight * asked[a][i] * asked[b][i] + scatter;
    }
  }
  return found;
}

Moments Smoother::moments(const Queries& queries, const Vector& widths, Context& context) const {
  Moments found = widths.empty()
                      ? global_moments(queries.places)
                      : Moments{sums_of(weights_, queries, widths, true, context),
                                sums_of(targets_, queries, widths, false, context), widths};
  for (Index i = 0; i < length(queries.weights); ++i) {
    found.of_weights(i, 0) -= queries.weights[i], found.of_targets(i, 0) -= queries.sums[i];
  }
  return found;
}

// Cholesky's method, with one place in each lane.
Planes Smoother::solve(const Moments& moments, const Prior* prior, Context& context) const {
  using simd::Vec, simd::load, simd::load_first, simd::store_first;
  constexpr Index kBand = 1024, kLanes = simd::kLanes;
  const Index count = moments.of_weights.rows(), d = length(layout_.slopes());
  Planes fits{Vector(count), Vector(count), Columns(count, d), Columns(count, d)};
  Vector widths, ridges, penalties;  // The last two are in the units of z.
  for (const Index a : layout_.slopes()) {
    const Index c = layout_.column_of(a);
    const double h = moments.widths[c], span = prior ? prior->spans[c] / h : 0;
    const double reach = std::min(scale_.ranges[c] / h, 1.0);
    widths.push_back(h), ridges.push_back(kRidge * reach * reach);
    penalties.push_back(kSlopePrior * span * span);
  }
  context.parallel_for(ceil_div(count, kBand), count * (4.0 + d * d * d / 8), [&](Index task, int) {
    Buffer<Vec> factor(d * d), one(d), target(d);  // The factor's diagonal holds reciprocals.
    for (Index i = task * kBand; i < std::min(count, (task + 1) * kBand); i += kLanes) {
      const Index left = count - i;
      const Vec strength = prior ? load_first(&prior->strengths[i], left) : Vec{};
      Vec precision = load(moments.of_weights.col(0) + i);
      Vec numerator = load(moments.of_targets.col(0) + i);
      const Vec size = simd::max(precision, simd::broadcast(floor_));
      for (Index a = 0; a < d; ++a) {
        one[a] = load(moments.of_weights.col(1 + a) + i);
        target[a] = load(moments.of_targets.col(1 + a) + i);
        const Vec penalty = strength * penalties[a];
        if (prior) target[a] += penalty * widths[a] * load(prior->planes.slopes.col(a) + i);
        for (Index b = 0; b <= a; ++b) {
          Vec entry = load(moments.of_weights.col(product_term(d, a, b)) + i);
          for (Index c = 0; c < b; ++c) entry -= factor[a * d + c] * factor[b * d + c];
          if (b < a) {
            entry *= factor[b * d + b];
            one[a] -= entry * one[b], target[a] -= entry * target[b];
          } else {
            entry = simd::max(entry + penalty, ridges[a] * size);
            for (Index lane = 0; lane < kLanes; ++lane) entry[lane] = std::sqrt(entry[lane]);
            entry = 1.0 / entry;
            one[a] *= entry, target[a] *= entry;
          }
          factor[a * d + b] = entry;
        }
        precision -= one[a] * one[a], numerator -= one[a] * target[a];
      }
      // What is left of a singular fit is rounding error.
      const simd::Mask is_sound = precision > kRidge * size;
      precision = (is_sound ? precision : Vec{}) + kValuePrior * strength;
      numerator = is_sound ? numerator : Vec{};
      if (prior) numerator += kValuePrior * strength * load_first(&prior->planes.values[i], left);
      const Vec leverage = 1.0 / simd::max(precision, kRidge * size), value = numerator * leverage;
      store_first(&fits.values[i], value, left), store_first(&fits.leverages[i], leverage, left);
      for (Index a = d - 1; a >= 0; --a) {
        for (Index b = a + 1; b < d; ++b) {
          one[a] -= factor[b * d + a] * one[b], target[a] -= factor[b * d + a] * target[b];
        }
        one[a] *= factor[a * d + a], target[a] *= factor[a * d + a];
        store_first(fits.tilts.col(a) + i, one[a] / widths[a], left);
        store_first(fits.slopes.col(a) + i, (target[a] - one[a] * value) / widths[a], left);
      }
    }
  });
  return fits;
}

}  // namespace itl::regression::local
