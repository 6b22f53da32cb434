#include "regression/linear/fit.hpp"

#include <cmath>
#include <deque>

#include "infra/sampling.hpp"
#include "regression/linear/candidates.hpp"
#include "regression/linear/standard_errors.hpp"
#include "regression/noise/intervals.hpp"

namespace itl::regression::linear {
namespace {

constexpr double kFaintEvidence = 8;  // In nats, for faint axes to be kept: four standard errors.
constexpr double kEfficientWidth = 1.5;  // In scales. It keeps 86% on normal noise.
constexpr double kFarthestRow = 1e3;     // In widths or in scales. It can gain no weight.
constexpr double kMostLeverage = 0.99;   // No other row predicts one that has more.
constexpr double kInlierScales = 3, kPredictionRounding = 2e-15;

// The candidates that have weight on a sample of the rows.
struct Shortlist {
  // `rank` is the number of coefficients that the score counts; 0 for the design's own.
  Shortlist(const Table& table, bool keep_faint, Index rank, Context& context)
      : keep_faint(keep_faint),
        whole(table.x, table.weights, keep_faint, context),
        sample(sample_of(table, whole.hats())),
        bulk(sample, length(table.centres), context) {
    const Design design(sample.x, sample.counts, keep_faint, context);
    Start convex = least_absolute_deviations(design, sample.y, table.resolution, context);
    group_scale = bulk.noisiest_group(sample, convex.residuals) - convex.scale;
    least_scale = std::max(table.resolution, group_scale);
    convex.scale = std::max(convex.scale, least_scale);
    const Scorer scorer(sample, design, bulk, std::max(rank, whole.rank()), least_scale, context);
    candidates = within_window(find_candidates(scorer, convex, keep_faint, context));
    evidence = candidates[0].score * scorer.temperature;
    if (sample.x.rows() == table.x.rows()) return;
    // Of a large table's, two go on: the likeliest, and the narrowest of its kind that is
    // efficient, in case a wide kernel has a bias that the sample is too small to show.
    const Candidate best = candidates[0];
    Candidate narrow = best;
    for (const Candidate& other : candidates) {
      const bool suits =
          other.is_central == best.is_central && other.width > kEfficientWidth * other.scale;
      if (suits && other.width < narrow.width) narrow = other;
    }
    candidates = narrow.width < best.width ? std::vector{best, narrow} : std::vector{best};
  }

  bool keep_faint;
  Design whole;
  Rows sample;
  Bulk bulk;
  std::vector<Candidate> candidates;
  double group_scale;  // By how much the noisiest group's exceeds the usual scale.
  double least_scale, evidence;
};

Shortlist shortlist_of(const Table& table, Context& context) {
  Shortlist fine(table, true, 0, context);
  if (!fine.whole.has_faint_axes) return fine;
  Shortlist coarse(table, false, fine.whole.rank(), context);
  return fine.evidence > coarse.evidence + kFaintEvidence ? std::move(fine) : std::move(coarse);
}

// The candidates at their maxima on all the rows, and the likeliest one's design and maximum.
struct Finalists {
  // Rows that a candidate misses by far stay out of its design, where they could cost it digits.
  const Design& design_for(const Candidate& candidate, const Vector& residuals, Context& context) {
    Vector weights = table.weights;
    if (candidate.is_central) weights = product(std::move(weights), scorer.leverage.centrality);
    const double limit = kFarthestRow * std::max(candidate.width, candidate.scale);
    for (Index i = 0; i < length(weights); ++i) weights[i] *= std::abs(residuals[i]) <= limit;
    if (weights == list.whole.weights) return list.whole;
    for (const Design& known : designs) {
      if (weights == known.weights) return known;
    }
    return designs.emplace_back(table.x, std::move(weights), list.keep_faint, context);
  }

  void climb(Candidate& candidate, Context& context) {
    Vector residuals = table.residuals(candidate.coefficients, context);
    const Design& on = design_for(candidate, residuals, context);
    const double tolerance = settings.tol * std::min(candidate.scale, candidate.width);
    Maximum found = ascend(on, on.plane_at(std::move(residuals)), candidate.width,
                           std::max(tolerance, kLeastScale), settings.max_iter, context);
    candidate.coefficients = plus(times(on.basis, found.change, context), candidate.coefficients);
    iterations = std::max(iterations, found.iterations);
    converged &= found.converged;
    scorer.score(candidate, context);
    if (!design || candidate.score > best) {
      best = candidate.score, design = &on, maximum = std::move(found);
    }
  }

  void climb_all(Context& context) {
    for (Candidate& candidate : candidates = list.candidates) climb(candidate, context);
    candidates = within_window(std::move(candidates));
  }

  // Replaces them with the maximum at this width that is nearest to their average.
  void climb_at(double width, Context& context) {
    candidates = {average()};
    candidates[0].width = width;
    design = nullptr, iterations = 0, converged = true;
    climb(candidates[0], context);
  }

  Candidate average() const {
    Candidate mean{Vector(table.x.cols()), 1, false, 0};
    for (const Candidate& candidate : candidates) {
      mean.coefficients = plus(mean.coefficients, candidate.coefficients, candidate.weight);
      mean.width *= std::pow(candidate.width, candidate.weight);
      mean.scale += candidate.weight * candidate.scale;
    }
    return mean;
  }

  const Table& table;
  const Shortlist& list;
  const Scorer& scorer;
  const Settings& settings;
  std::vector<Candidate> candidates{};
  std::deque<Design> designs{};
  const Design* design = nullptr;
  Maximum maximum{};
  double best = 0;
  Index iterations = 0;
  bool converged = true;
};

// In the design's coordinates, each column's coefficient and then the intercept.
Columns contrasts_of(const Table& table, const Columns& basis) {
  const Index d = length(table.centres);
  Columns result(basis.cols(), d + 1, 0.0);
  for (Index k = 0; k < basis.cols(); ++k) {
    for (Index c = 0; c < basis.rows(); ++c) result(k, c) = basis(c, k);
    for (Index c = 0; c < d; ++c) result(k, d) -= basis(c, k) * table.centres[c];
  }
  return result;
}

// Of coefficients, or with no `target_centre` of the difference between two sets of them.
Vector in_user_units(const Table& table, Vector values, double target_centre) {
  const Index d = length(table.centres);
  values.resize(d + 1);
  for (Index c = 0; c < d; ++c) values[d] -= values[c] * table.centres[c];
  values = scaled(std::move(values), table.unit);
  values[d] = 2 * (values[d] + target_centre);
  return values;
}

// What prediction intervals need. The leverages are those of the likeliest candidate.
void add_held_out(Fit& fit, const Finalists& finalists, const Uncertainty& uncertainty,
                  const double* y, const MatrixView& covariates, Context& context) {
  const Table& table = finalists.table;
  const Index d = length(table.centres), last = covariates.cols;
  const Columns root = times(finalists.design->basis, uncertainty.root, context);
  fit.centres = scaled(table.centres, 2);
  fit.root = Columns(d + 1, root.cols(), 0.0);
  for (Index k = 0; k < root.cols(); ++k) {
    for (Index c = 0; c < root.rows(); ++c) fit.root(c, k) = root(c, k) * fit.scale / (1 + (c < d));
  }
  const Vector residuals = table.residuals(finalists.average().coefficients, context);
  const std::vector<Index> rows = sample_positions(length(residuals), noise::kSampledRows);
  Columns places(length(rows), last + 1);
  Vector misses, errors, targets, weights;
  for (Index k = 0; k < length(rows); ++k) {
    const Index i = rows[k], row = table.positions[i];
    const double spread = uncertainty.spreads[i], residual = 2 * table.unit * residuals[i];
    const double hat =
        std::min(spread * finalists.maximum.kernels[i] / table.draws[i], kMostLeverage);
    misses.push_back(residual / (1 - hat));
    errors.push_back(fit.scale * std::sqrt(spread / (1 - hat)));
    targets.push_back(y[row]);
    weights.push_back(table.counts[i] * (hat < kMostLeverage && finalists.design->weights[i] > 0));
    for (Index c = 0; c < last; ++c) places(k, c) = covariates(row, c);
    places(k, last) = y[row] - residual;
  }
  if (total(weights) == 0) return;
  const noise::Targets seen(targets, weights);
  noise::Residuals held{misses};
  held.errors = std::move(errors);
  const Vector sound = noise::fit(seen, held, context).sound;
  held.covariates.values = places.view();
  fit.held_out = noise::held_out_sample(seen, held, sound);
}

}  // namespace

Fit fit(const MatrixView& x, const double* y, const double* weights, const MatrixView& covariates,
        const Settings& settings, Context& context) {
  const Table table(x, y, weights, settings.intercept, context);
  const Shortlist list = shortlist_of(table, context);
  const Scorer scorer(table, list.whole, list.bulk, list.whole.rank(), list.least_scale, context);
  Finalists finalists{table, list, scorer, settings};
  finalists.climb_all(context);
  if (settings.bandwidth > 0) {
    finalists.climb_at(std::clamp(settings.bandwidth / 2 / table.unit, 1e-70, 1e70), context);
  }
  const Candidate mean = finalists.average();
  const Uncertainty uncertainty =
      uncertainty_of(*finalists.design, finalists.maximum, finalists.candidates[0].width,
                     table.draws, contrasts_of(table, finalists.design->basis), context);
  const bool has_spare_rows = uncertainty.root.cols() > 0;

  Fit result;
  result.coefficients = in_user_units(table, mean.coefficients, table.target_centre);
  result.least_squares = in_user_units(
      table, times(list.whole.basis, scorer.least_squares.change, context), table.target_centre);
  result.errors = scaled(uncertainty.errors, table.unit);
  result.errors.back() *= 2;
  for (const Candidate& candidate : finalists.candidates) {  // Their spread adds to the variance.
    const Vector gaps =
        in_user_units(table, plus(candidate.coefficients, mean.coefficients, -1), 0);
    for (Index c = 0; c < length(gaps); ++c) {
      result.errors[c] = std::hypot(result.errors[c], std::sqrt(candidate.weight) * gaps[c]);
    }
  }
  result.freedoms = uncertainty.freedoms;
  result.bandwidth = settings.bandwidth > 0 ? settings.bandwidth : 2 * mean.width * table.unit;
  result.scale =
      2 * (total(table.draws) > list.whole.rank() ? std::max(mean.scale, list.group_scale) : 1) *
      table.unit;
  result.iterations = finalists.iterations, result.converged = finalists.converged;
  if (has_spare_rows) add_held_out(result, finalists, uncertainty, y, covariates, context);
  return result;
}

void mark_inliers(const MatrixView& x, const double* y, const Fit& fit, bool* mask) {
  for (Index i = 0; i < x.rows; ++i) {
    double fitted = fit.coefficients.back(), size = std::abs(fitted);
    for (Index c = 0; c < x.cols; ++c) {
      fitted += x(i, c) * fit.coefficients[c];
      size += std::abs(x(i, c) * fit.coefficients[c]);
    }
    // An exact fit's scale can be smaller than the rounding of its predictions.
    const double miss = std::abs(y[i] - fitted);
    mask[i] = (miss <= kInlierScales * fit.scale) | (miss < kPredictionRounding * size);
  }
}

}  // namespace itl::regression::linear
