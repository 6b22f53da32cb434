#include "regression/noise/noise.hpp"

#include <cmath>

#include "infra/simd.hpp"
#include "stats/quantile.hpp"

namespace itl::regression::noise {
namespace {

using simd::Vec, simd::load, simd::store, simd::kLanes;

constexpr int kCauchySteps = 3, kSteps = 8;
// EM starts from this share of the Cauchy fit's variance, from which it can still grow, and from
// this π.
constexpr double kFirstVariance = 0.4, kFirstShare = 0.2;
// A tail is 1 / ν. Its prior is normal, and it stays where the noise has a mean.
constexpr double kPriorTail = 0.05, kTailDeviation = 0.25, kHeaviestTail = 0.7, kLightTail = 0.1;
// The prior deviation of log(σ above / σ below): for any noise, and for symmetric noise.
constexpr double kSkewDeviation = 0.45, kNoSkewDeviation = 0.01;
// π has a prior of one observation at the first.
constexpr double kPriorShare = 0.01, kGreatestShare = 0.45;
// In deviations of the noise. A narrower background would explain sound rows as well.
constexpr double kLeastBackgroundSpan = 5;
// Nor is it wider than the residuals' range plus this many. Else, beside a steep curve, gross
// errors would be likelier as a tail.
constexpr double kBackgroundMargin = 20;
// In the targets' units. Within these, squares and their ratios stay finite.
constexpr double kLeastSquare = 1e-18, kFarthestResidual = 1e100;

Vec bounded(Vec residuals) {
  return simd::min(simd::abs(residuals), simd::broadcast(kFarthestResidual));
}

// Each pair is for the residuals below the median, and then above it.
struct Shape {
  double variances[2], tails[2] = {1, 1}, share = 0;
  double least_background = 0;
};

// The model at one vector of rows. `squares` are (r - m)², and `locals` s².
struct Densities {
  Densities(const Shape& shape, simd::Mask above, Vec squares, Vec locals, Vec errors, Vec gross) {
    const auto by_side = [&](const double (&pair)[2]) {
      return above ? simd::broadcast(pair[1]) : simd::broadcast(pair[0]);
    };
    // Student's density tends to the normal one, from which this differs by 1e-6.
    tail = simd::max(by_side(shape.tails), simd::broadcast(1e-6));
    const Vec own = by_side(shape.variances) * locals, precision = 1.0 / (own + errors * errors);
    own_share = own * precision, z2 = squares * precision;
    log_base = simd::log(1.0 + tail * z2);
    // log Γ((ν + 1) / 2) - log Γ(ν / 2) - log(νπ) / 2, to the third power of the tail.
    const Vec log_peak = tail * (tail * tail / 24 - 0.25) - kLogSqrt2Pi;
    const Vec unit = simd::exp(0.5 * simd::log(precision));
    const Vec student = unit * simd::exp(log_peak - 0.5 * (1.0 + 1.0 / tail) * log_base);
    gross = simd::min(simd::max(gross, simd::broadcast(shape.least_background)),
                      unit / kLeastBackgroundSpan);
    const Vec total = (1 - shape.share) * student + shape.share * gross;
    sound = shape.share > 0 ? (1 - shape.share) * student / total : simd::broadcast(1);
  }

  Vec tail, own_share, z2, log_base, sound;
};

Vec gross_densities(const Targets& targets, Vec values) {
  const Vec distances = bounded((values - targets.centre) / targets.unit);
  return 1.0 / (targets.background_mass * (Targets::kBackgroundReach + distances));
}

// The sampled rows, in the targets' units.
class Estimation {
 public:
  Estimation(const Targets& targets, const Residuals& residuals)
      : count_(length(targets.sample)), rows_(count_, kColumns, 0.0) {
    const Vector values = gathered(residuals.values, targets.sample);
    const Vector weights = gathered(targets.weights, targets.sample);
    median = stats::median(values, weights), observations_ = total(weights);
    std::vector<Index> places(count_);
    for (Index k = 0; k < count_; ++k) {
      places[k] = residuals.place(targets.sample[k]);
      rows_(k, kWeight) = weights[k], rows_(k, kResidual) = (values[k] - median) / targets.unit;
      rows_(k, kSquare) = targets.cells[k], rows_(k, kGross) = targets.values[targets.sample[k]];
      if (!residuals.errors.empty()) rows_(k, kError) = residuals.errors[places[k]] / targets.unit;
    }
    for (Index k = 0; k < count_; k += kLanes) {
      const Vec r = bounded(at(kResidual, k)), cell = bounded(at(kSquare, k));
      put(kSquare, k, r * r + cell * cell / 3), put(kError, k, bounded(at(kError, k)));
      put(kGross, k, gross_densities(targets, at(kGross, k)));
    }
    const double* squares = rows_.col(kSquare);
    shape.variances[0] = shape.variances[1] =
        std::max(stats::median(Vector(squares, squares + count_), weights), kLeastSquare);
    local = LocalScale(residuals.covariates, places, weights);
  }

  void step(Tails tails) {
    // By side: the scores of log σ and of the tail, the information of log σ, and the sound weight.
    Vec sums[4][2] = {};
    for (Index k = 0; k < count_; k += kLanes) {
      const Densities d = densities(k);
      const Vec weight = at(kWeight, k) * d.sound, inverse = 1.0 / (1.0 + d.tail * d.z2);
      const Vec pull = (1.0 + d.tail) * d.z2 * inverse;
      const Vec terms[4] = {
          weight * d.own_share * (pull - 1.0),
          weight * (d.tail * d.tail / 8 - 0.25 + (d.log_base / d.tail - pull) / (2.0 * d.tail)),
          weight * d.own_share * d.own_share * 2.0 / (1.0 + 3.0 * d.tail), weight};
      put(kScore, k, terms[0]), put(kInformation, k, terms[2]);
      for (int t = 0; t < 4; ++t) {
        const Vec upper = at(kResidual, k) > 0 ? terms[t] : Vec{};
        sums[t][0] += terms[t] - upper, sums[t][1] += upper;
      }
    }
    double score[2], information[2], sound = 0;
    for (int side = 0; side < 2; ++side) {
      score[side] = simd::sum(sums[0][side]), information[side] = simd::sum(sums[2][side]) + 1e-9;
      const double weight = simd::sum(sums[3][side]);
      sound += weight;
      if (shape.share == 0) continue;
      // The tail's score and information, less what a change of σ accounts for.
      double& tail = shape.tails[side];
      const double prior = 1 / (kTailDeviation * kTailDeviation), spread = 1 + tail;
      const double rise =
          simd::sum(sums[1][side]) - score[side] / spread + prior * (kPriorTail - tail);
      const double change = rise / (1.5 * weight / (spread * spread) + prior);
      const double moved =
          std::clamp(tail + change, 0.0, tails == Tails::kLight ? kLightTail : kHeaviestTail) -
          tail;
      tail += moved, score[side] -= information[side] * moved / spread;
    }
    if (shape.share > 0) {
      const double gross = std::max(observations_ - sound, 0.0) + kPriorShare;
      shape.share = std::min(gross / (observations_ + 1), kGreatestShare);
    }
    move_scales(score, information, tails == Tails::kLight ? kNoSkewDeviation : kSkewDeviation);
  }

  // Leaves the Cauchy fit for the whole model.
  void add_background() {
    const auto [least, greatest] =
        std::minmax_element(rows_.col(kResidual), rows_.col(kResidual) + count_);
    shape.least_background =
        1 / (*greatest - *least + kBackgroundMargin * std::sqrt(shape.variances[0]));
    shape.tails[0] = shape.tails[1] = kPriorTail, shape.share = kFirstShare;
    for (double& variance : shape.variances) variance *= kFirstVariance;
  }

  double median;
  Shape shape;
  LocalScale local;

 private:
  enum Column { kWeight, kResidual, kSquare, kError, kGross, kLog, kScore, kInformation, kColumns };
  Vec at(Column column, Index k) const { return load(rows_.col(column) + k); }
  void put(Column column, Index k, Vec values) { store(rows_.col(column) + k, values); }

  Densities densities(Index k) const {
    return {shape,         at(kResidual, k) > 0, at(kSquare, k), simd::exp(2.0 * at(kLog, k)),
            at(kError, k), at(kGross, k)};
  }

  void move_scales(const double (&score)[2], const double (&information)[2],
                   double skew_deviation) {
    const double prior = 1 / (skew_deviation * skew_deviation);
    const double skew = prior * std::log(shape.variances[1] / shape.variances[0]) / 2;
    const double determinant =
        information[0] * information[1] + prior * (information[0] + information[1]);
    for (int side = 0; side < 2; ++side) {
      const double own = score[side] + (side ? -skew : skew);
      const double step =
          (own * information[1 - side] + prior * (score[0] + score[1])) / determinant;
      double& variance = shape.variances[side];
      variance *= std::exp(2 * std::clamp(step, -kLongestStep, kLongestStep));
      variance = std::max(variance, kLeastSquare);
    }
    local.improve(rows_.col(kScore), rows_.col(kInformation), rows_.col(kLog));
  }

  Index count_;
  Columns rows_;
  double observations_;
};

}  // namespace

Noise fit(const Targets& targets, const Residuals& residuals, Context& context, Tails tails) {
  Estimation model(targets, residuals);
  for (int step = 0; step < kCauchySteps; ++step) model.step(Tails::kLight);
  model.add_background();
  for (int step = 0; step < kSteps; ++step) model.step(tails);

  const Index count = length(residuals.values);
  Noise noise{Vector(count), {}, 0};
  const MatrixView& covariates = residuals.covariates.values;
  for (Index p = 0; covariates.cols > 0 && p < covariates.rows; ++p) {
    noise.scales.push_back(std::exp(model.local.log_at(covariates, p)));
  }

  constexpr Index kBand = 8192;
  Columns sums(2, ceil_div(count, kBand));
  context.parallel_for(sums.cols(), 20.0 * count, [&](Index task, int) {
    Vec squares{}, weights{};
    for (Index i = task * kBand; i < std::min(count, (task + 1) * kBand); i += kLanes) {
      const Index left = count - i;
      Vec scales = simd::broadcast(1), errors{};
      for (Index lane = 0; lane < std::min<Index>(kLanes, left); ++lane) {
        const Index place = residuals.place(i + lane);
        if (!noise.scales.empty()) scales[lane] = noise.scales[place];
        if (!residuals.errors.empty()) errors[lane] = residuals.errors[place];
      }
      const Vec values = simd::load_first(&residuals.values[i], left);
      const Vec z = bounded((values - model.median) / targets.unit);
      const Vec gross = gross_densities(targets, simd::load_first(&targets.values[i], left));
      const Densities d(model.shape, values > model.median, z * z, scales * scales,
                        bounded(errors / targets.unit), gross);
      simd::store_first(&noise.sound[i], d.sound, left);
      const Vec weight = simd::load_first(&targets.weights[i], left) * d.sound;
      const Vec r = bounded(values / targets.unit) / scales;
      squares += weight * r * r, weights += weight;
    }
    sums(0, task) = simd::sum(squares), sums(1, task) = simd::sum(weights);
  });
  double squares = 0, weight = 1e-300;
  for (Index task = 0; task < sums.cols(); ++task)
    squares += sums(0, task), weight += sums(1, task);
  noise.deviation = targets.unit * std::sqrt(squares / weight);
  return noise;
}

}  // namespace itl::regression::noise
