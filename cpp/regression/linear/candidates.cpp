#include "regression/linear/candidates.hpp"

#include <cmath>

#include "regression/linear/ascent.hpp"
#include "regression/linear/mixture.hpp"

namespace itl::regression::linear {
namespace {

// The prior's prices, which bench/accuracy/regression*.py set on its tuning tables. The first is
// for each coefficient's worth of the inputs' information that a fit gives up, in units of the
// score.
constexpr double kInformationPrice = 0.4;
// In nats per logarithm of a ratio that is large if a fit extrapolates: its squared distance from
// least squares on all the rows, over that on the rows that it keeps.
constexpr double kExtrapolationPrice = 0.9, kMostExtrapolation = 1e4;
// In nats per row and cubed share of gross errors, not counting the first few.
constexpr double kSharePrice = 15, kFreeErrors = 4;
// A wrong model's log-likelihood varies as the root of the number of rows, so the temperature does.
constexpr double kCoolRows = 20, kHottest = 3;
constexpr double kWindow = 3;  // A ratio of 20.

constexpr double kWidest = 2;  // In largest residuals. The fit is then least squares.
constexpr double kReach = 8;   // In widths. A row that is farther out has no weight.
constexpr Index kMostWidths = 16, kRoughSteps = 30;
constexpr double kPrecision = 0.1;  // Of a candidate, in standard errors.
constexpr double kHopeless = 0.5;   // In nats a row. A path ends this far below its best.

// The widths are `first` times powers of 2, and each climb starts from the last maximum. `origin`
// holds the coefficients from which `start` has changed.
void follow_path(const Scorer& scorer, const Design& design, const Vector& origin, Start start,
                 double first, std::vector<Candidate>& found, Context& context) {
  const bool is_central = &design != &scorer.whole;
  const double mass = total(design.weights);
  const Index others = length(found);
  double width = first, least = start.scale / std::sqrt(2), best = -kInfinity;
  for (Index step = 0; step < kMostWidths; ++step) {
    while (width < least) width *= 2;
    const double precision = kPrecision * start.scale / std::sqrt(mass);
    Maximum maximum = ascend(design, std::move(start), width, precision, kRoughSteps, context);
    Candidate next{plus(times(design.basis, maximum.change, context), origin), width, is_central,
                   start.scale};
    for (Index k = 0; k < others; ++k) {  // It may have joined an earlier path.
      if (found[k].width != width || found[k].is_central != is_central) continue;
      const Vector gaps =
          times(scorer.rows.x, plus(next.coefficients, found[k].coefficients, -1), context);
      if (dot(product(gaps, maximum.kernels), gaps) < kPrecision * next.scale * next.scale) return;
    }
    scorer.score(next, context);
    found.push_back(next);
    best = std::max(best, next.score);
    if ((best - next.score - kWindow) * scorer.temperature > kHopeless * mass) return;

    double nearest = kInfinity;  // Widths at which no row would gain weight are skipped.
    for (Index i = 0; i < length(design.weights); ++i) {
      const double size = std::abs(maximum.residuals[i]);
      if (design.weights[i] > 0 && kWidest * size > width) nearest = std::min(nearest, size);
    }
    if (nearest == kInfinity) return;
    least = std::max(2 * width, nearest / kReach);
    start = {std::move(maximum), std::max(next.scale, scorer.least_scale)};
  }
}

bool has_spare_rows(const Design& design) {  // Three, or no row can be told wrong.
  return design.rank() > 0 && total(design.weights) > design.rank() + 2.5;
}

}  // namespace

Scorer::Scorer(const Rows& rows, const Design& whole, const Bulk& bulk, Index rank,
               double least_scale, Context& context)
    : rows(rows),
      whole(whole),
      leverage(bulk.leverage_of(rows.x, context)),
      least_squares(whole.moved(whole.plane_at(rows.y),
                                transposed_times(whole.x, product(rows.y, whole.weights), context),
                                context)),
      least_scale(least_scale),
      temperature(std::clamp(std::sqrt(total(rows.counts) / kCoolRows), 1.0, kHottest)),
      hats_(whole.hats()),
      rank_(rank) {}

void Scorer::score(Candidate& candidate, Context& context) const {
  const Vector residuals = rows.residuals(candidate.coefficients, context);
  const double start = m_scale(residuals, rows.counts, rank_, least_scale, candidate.scale);
  const Mixture mixture = fit_mixture(residuals, rows.counts, leverage, candidate.coefficients,
                                      rank_, start, least_scale);
  const Vector kept =
      kernel_weights(candidate.is_central ? leverage.centrality : Vector(residuals.size(), 1),
                     residuals, candidate.width);
  const Vector gaps = plus(residuals, least_squares.residuals, -1);
  const Vector squares = product(product(gaps, gaps), rows.counts);
  const double floor = least_scale * least_scale;
  const double extrapolation = std::log(
      std::min(kMostExtrapolation, (total(squares) + floor) / (dot(squares, kept) + floor)));
  const double errors = std::max(mixture.gross_errors - kFreeErrors, 0.0);
  const double price = kInformationPrice * temperature * (total(hats_) - dot(hats_, kept)) +
                       kExtrapolationPrice * extrapolation +
                       kSharePrice * errors * std::pow(errors / total(rows.counts), 2);
  // A fit may be tighter than the least scale, as far as distinct targets show it.
  double spare = -rank_;
  for (Index i = 0; i < length(kept); ++i) {
    spare += kept[i] * (i == 0 || rows.y[i] != rows.y[i - 1]);
  }
  const double exactness =
      std::max(spare, 0.0) * std::max(std::log(least_scale / mixture.deviation), 0.0);
  candidate.scale = mixture.deviation;
  candidate.score = (mixture.log_likelihood + exactness - price) / temperature;
}

std::vector<Candidate> find_candidates(const Scorer& scorer, const Start& convex, bool keep_faint,
                                       Context& context) {
  const Rows& rows = scorer.rows;
  const Design& whole = scorer.whole;
  if (!has_spare_rows(whole)) {
    const double width = kReach * std::max(largest_magnitude(scorer.least_squares.residuals), 1.0);
    return {{times(whole.basis, scorer.least_squares.change, context), width, false}};
  }
  std::vector<Candidate> found;
  const Vector zero(rows.x.cols());
  const Design central(rows.x, product(rows.counts, scorer.leverage.centrality), keep_faint,
                       context);
  if (!has_spare_rows(central)) {
    follow_path(scorer, whole, zero, convex, convex.scale, found, context);
    return found;
  }
  const Start tight = s_estimate(central, rows.y, scorer.least_scale, context);
  const Vector origin = times(central.basis, tight.change, context);
  const double first = std::min(tight.scale, convex.scale);
  follow_path(scorer, whole, zero, convex, first, found, context);
  follow_path(scorer, central, zero, tight, first, found, context);
  follow_path(scorer, whole, origin, {whole.plane_at(rows.residuals(origin, context)), tight.scale},
              first, found, context);
  return found;
}

std::vector<Candidate> within_window(std::vector<Candidate> candidates) {
  std::stable_sort(candidates.begin(), candidates.end(),
                   [](const auto& a, const auto& b) { return a.score > b.score; });
  const double best = candidates[0].score;
  while (candidates.back().score < best - kWindow) candidates.pop_back();
  double sum = 0;
  for (Candidate& candidate : candidates) {
    sum += candidate.weight = std::exp(candidate.score - best) - std::exp(-kWindow);
  }
  for (Candidate& candidate : candidates) candidate.weight /= sum;
  return candidates;
}

}  // namespace itl::regression::linear
