#include "regression/local/smoother.hpp"

#include <cmath>

#include "infra/simd.hpp"
#include "regression/local/tuning.hpp"

namespace itl::regression::local {
namespace {

using engine::Factor;

// Sums below this share of the needed precision change no fit.
constexpr double kNegligibleShare = 0.1;
// Under a kernel this many ranges wide, the grid's error would show in the slopes.
constexpr double kSmallTermsFrom = 3 * kWidest;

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

Smoother::Smoother(const Layout& layout, const Columns& places, const Vector& weights,
                   const Vector& means, double needed)
    : layout_(layout),
      weights_(places, column_of(weights), true),
      targets_(places, column_of(product(weights, means)), true),
      needed_(needed) {
  for (Index a = 0; a < places.cols(); ++a) {
    const auto [least, most] = std::minmax_element(places.col(a), places.col(a) + places.rows());
    ranges_.push_back(*most - *least);
  }
}

Smoother::Smoother(const Layout& layout, const Smoother& other)
    : layout_(layout),
      weights_(other.places(), other.weights_.weights()),
      targets_(other.places(), other.targets_.weights()),
      needed_(other.needed_),
      ranges_(other.ranges_) {}

Columns Smoother::sums_of(const engine::Engine& engine, const Columns* queries, bool leave_out,
                          const Vector& widths, bool second_order, Context& context) const {
  engine::Query query{queries, leave_out, layout_.per_axis(widths)};
  query.floor = kNegligibleShare * needed_;
  const std::vector<Index>& slopes = layout_.slopes();
  for (const Index a : slopes) {
    query.terms.push_back({{Factor::kDifference, a}, {}});
    query.small_terms |= ranges_[a] > 0 && query.widths[a] > kSmallTermsFrom * ranges_[a];
  }
  for (Index a = 0; second_order && a < length(slopes); ++a) {
    for (Index b = 0; b <= a; ++b) {
      query.terms.push_back({{Factor::kDifference, slopes[a]}, {Factor::kDifference, slopes[b]}});
    }
  }
  Columns sums(queries ? queries->rows() : places().rows(), length(query.terms));
  StoredSums sink(sums);
  engine.run(query, {engine::Method::kAuto, kRtol, {}}, sink, context);
  return sums;
}

// Cholesky's method, with one place in each lane.
LocalFits Smoother::solved(const Columns& moments, const Columns& products, const Vector& widths,
                           Context& context) const {
  using simd::Vec, simd::load, simd::store;
  constexpr Index kBand = 1024, kLanes = simd::kLanes;
  const Index count = moments.rows(), d = length(layout_.slopes());
  LocalFits fits{Vector(count), Vector(count), Vector(moments.col(0), moments.col(0) + count),
                 Columns(count, d), Columns(count, d)};
  Vector ridges;
  for (const Index a : layout_.slopes()) {
    const double reach = ranges_[a] / widths[layout_.column_of(a)];
    ridges.push_back(kRidge * (reach > 0 ? std::min(reach * reach, 1.0) : 1));
  }
  context.parallel_for(ceil_div(count, kBand), count * (4.0 + d * d * d / 8), [&](Index task, int) {
    Buffer<Vec> factor(d * d), one(d), target(d);  // The factor's diagonal holds reciprocals.
    for (Index i = task * kBand; i < std::min(count, (task + 1) * kBand); i += kLanes) {
      Vec precision = load(moments.col(0) + i), numerator = load(products.col(0) + i);
      const Vec size = simd::max(precision, simd::broadcast(kNegligibleShare * needed_));
      for (Index a = 0; a < d; ++a) {
        one[a] = load(moments.col(1 + a) + i), target[a] = load(products.col(1 + a) + i);
        for (Index b = 0; b <= a; ++b) {
          Vec entry = load(moments.col(product_term(d, a, b)) + i);
          for (Index c = 0; c < b; ++c) entry -= factor[a * d + c] * factor[b * d + c];
          if (b < a) {
            entry *= factor[b * d + b];
            one[a] -= entry * one[b], target[a] -= entry * target[b];
          } else {
            entry = simd::max(entry, ridges[a] * size);
            for (Index lane = 0; lane < kLanes; ++lane) entry[lane] = std::sqrt(entry[lane]);
            entry = 1.0 / entry;
            one[a] *= entry, target[a] *= entry;
          }
          factor[a * d + b] = entry;
        }
        precision -= one[a] * one[a], numerator -= one[a] * target[a];
      }
      // What is left of a singular fit is rounding error.
      const simd::Mask sound = precision > kRidge * size;
      simd::store_first(&fits.precisions[i], sound ? precision : Vec{}, count - i);
      simd::store_first(&fits.numerators[i], sound ? numerator : Vec{}, count - i);
      for (Index a = d - 1; a >= 0; --a) {
        for (Index b = a + 1; b < d; ++b) {
          one[a] -= factor[b * d + a] * one[b], target[a] -= factor[b * d + a] * target[b];
        }
        one[a] *= factor[a * d + a], target[a] *= factor[a * d + a];
        simd::store_first(fits.of_one.col(a) + i, sound ? one[a] : Vec{}, count - i);
        simd::store_first(fits.of_targets.col(a) + i, sound ? target[a] : Vec{}, count - i);
      }
    }
  });
  return fits;
}

LocalFits Smoother::at(const Columns& queries, const Vector& widths, Context& context) const {
  return solved(sums_of(weights_, &queries, false, widths, true, context),
                sums_of(targets_, &queries, false, widths, false, context), widths, context);
}

LocalFits Smoother::at_sites(const std::vector<Index>& sites, const Vector& widths,
                             Context& context) const {
  const bool all = length(sites) == places().rows();
  const Columns some = all ? Columns() : places().gather(sites.data(), length(sites));
  Columns moments = sums_of(weights_, all ? nullptr : &some, all, widths, true, context);
  Columns products = sums_of(targets_, all ? nullptr : &some, all, widths, false, context);
  for (Index i = 0; !all && i < length(sites); ++i) {
    moments(i, 0) -= weights()[sites[i]];
    products(i, 0) -= weighted_targets()[sites[i]];
  }
  return solved(moments, products, widths, context);
}

Vector Smoother::variances(const engine::Engine& noise, const Columns* queries,
                           const Vector& widths, const LocalFits& fits, Context& context) const {
  // The kernel's square is a narrower kernel, in whose units z is larger by the root of 2.
  const double root = std::sqrt(0.5);
  const Columns sums = sums_of(noise, queries, false, scaled(widths, root), true, context);
  const Index d = length(layout_.slopes());
  Vector result(sums.rows());
  for (Index i = 0; i < sums.rows(); ++i) {
    double variance = sums(i, 0);
    for (Index a = 0; a < d; ++a) {
      double inner = -2 * root * sums(i, 1 + a);
      for (Index b = 0; b <= a; ++b) {
        inner += (b < a ? 1 : 0.5) * fits.of_one(i, b) * sums(i, product_term(d, a, b));
      }
      variance += fits.of_one(i, a) * inner;
    }
    result[i] = std::max(variance, 0.0);
  }
  return result;
}

}  // namespace itl::regression::local
