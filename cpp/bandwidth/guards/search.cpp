// The guarded selection: a local maximum, compared with those from a narrower and a wider start.
#include <cmath>

#include "bandwidth/degenerate.hpp"
#include "bandwidth/guards/tails.hpp"
#include "bandwidth/rules.hpp"
#include "bandwidth/select.hpp"
#include "stats/moments.hpp"
#include "stats/scale.hpp"
#include "stats/tuning.hpp"

namespace itl::bandwidth {
namespace {

// A width this far below the rule of thumb has closed in on ties.
constexpr double kCollapsed = 1e-9;
// Other maxima are compared at this accuracy in the width.
constexpr double kRoughTol = 3e-2;

// Drops rows, such as a sentinel of 1e308, whose distances would overflow. Returns their number.
Index drop_unreachable(DistinctRows& rows) {
  constexpr double kFarthest = 1e50;
  const auto is_far = [](const stats::Bulk& bulk) { return bulk.reach() > kFarthest; };
  const auto far = std::find_if(rows.bulks.begin(), rows.bulks.end(), is_far);
  if (far == rows.bulks.end()) return 0;
  const Buffer<Index> near = rows_within(rows.points, rows.bulks, kFarthest);
  if (length(near) < 2) throw Degenerate{Degenerate::kRange, far - rows.bulks.begin()};
  const Index dropped = rows.points.rows() - length(near);
  for (Columns* part : {&rows.points, &rows.weights, &rows.twins}) {
    *part = part->gather(near.data(), length(near));
  }
  rows.counted = std::max(rows.counted - dropped, 0.0);
  return dropped;
}

// Throws if the rows are singular. Far rows get less weight, or they would make the rest look so.
void check_full_rank(const DistinctRows& rows) {
  const Columns& points = rows.points;
  if (points.rows() <= points.cols()) throw Degenerate{Degenerate::kSingular, points.rows() - 1};
  const Vector centre = stats::rough_centre(points);
  Columns weights(points.rows(), 1);
  for (Index i = 0; i < points.rows(); ++i) {
    double distance = 1;
    for (Index a = 0; a < points.cols(); ++a) {
      distance = std::max(distance, std::abs(points(i, a) - centre[a]) / rows.bulks[a].scale);
    }
    weights(i, 0) = 1 / (distance * distance);
  }
  spread_of(points, weights, Shape::kFull);
}

// The normal reference for the scale of the bulk, which for separate modes is that of one.
Width robust_rule(const DistinctRows& rows, Shape shape) {
  const Index d = rows.points.cols();
  Width spread{shape, d, {}};
  spread.values.resize(spread.diagonal_index(d - 1) + 1, 0.0);
  for (Index a = 0; a < d; ++a) {
    double& entry = spread.values[spread.diagonal_index(a)];
    entry = std::hypot(entry, rows.bulks[a].scale / std::sqrt(shape == Shape::kScalar ? d : 1));
  }
  return normal_reference(spread, rows.independent);
}

Selection search(DistinctRows rows, const Request& request, Context& context);

class Search {
 public:
  Search(DistinctRows rows, const Request& request, Context& context)
      : rows_(std::move(rows)),
        request_(request),
        context_(context),
        dims_(rows_.points.cols()),
        rule_(robust_rule(rows_, request.shape)),
        backgrounds_(backgrounds_for(rows_, rule_)),
        likelihood_(std::move(rows_.points), std::move(rows_.weights), request.sums, request.bounds,
                    std::move(rows_.twins)),
        // The criterion must not depend on the solver that was asked for, so Newton's settles it.
        options_(request.climb.solver == Solver::kNewton ? request.climb : ClimbOptions{}) {
    set_limits();
  }

  Selection run() {
    const double n = rows_.separate;
    const double prior =
        request_.steadied ? stats::kPriorRows * std::max(1 / n - 1 / stats::kEnoughRows, 0.0) : 0;
    likelihood_.set_prior(rule_, prior);
    // Few rows cannot show what kind their tails are. Only in one column do their gaps matter much.
    const double background = prior > 0 && dims_ == 1 ? backgrounds_.tails : backgrounds_.needed;
    Maximum best =
        climb_from(background == kNoBackground ? plain_start() : rule_, background, options_);
    if (best.converged) {
      try_narrower(best);
      try_widest(best);
      // A background that sets no row aside has nothing to do.
      if (prior == 0 && best.rows_aside == 0 && best.background != kNoBackground) {
        best = climb_from(best.history.back(), kNoBackground, options_);
      }
    }
    if (request_.start || request_.climb.solver != Solver::kNewton) climb_as_asked(best);
    return report(std::move(best), prior > 0);
  }

 private:
  struct Maximum : Climb {
    double background;  // Of the criterion that was climbed.
  };

  // The gain for which another maximum replaces the first. The chance maxima of a normal sample
  // differ by less; its total likelihood varies with the width as n^(1/5).
  double decisive_gain() const {
    const double n = rows_.independent,
                 growth = std::max(std::pow(n / stats::kEnoughRows, 0.2), 1.0);
    return stats::kDecisiveNats * growth * std::sqrt(dims_) / n;
  }

  // The width that a column with shared values gets by itself.
  double width_alone(Index a) {
    Request alone;
    alone.bounds = request_.bounds.column(a);
    alone.climb.tol = 1e-3;
    alone.steadied = request_.steadied;
    alone.sums = request_.sums;
    Selection found;
    try {
      found = search(std::move(rows_.columns[a].alone[0]), alone, context_);
    } catch (Degenerate& error) {
      error.column = a;
      throw;
    }
    result_.passes += found.passes;
    // Atoms hold the width at its floor, so that grows with the columns as a width should.
    const double growth = std::pow(rows_.independent, 0.2 - 1.0 / (dims_ + 4));
    return found.climb.history.back().values[0] * (rows_.columns[a].atoms.empty() ? 1 : growth);
  }

  void set_limits() {
    limits_ = limits_within(request_.bounds, request_.shape, dims_);
    Vector lowest(dims_);
    for (Index a = 0; a < dims_; ++a) {
      const ColumnTies& ties = rows_.columns[a];
      ColumnReport& report = result_.columns.emplace_back();
      report.atoms = ties.atoms;
      report.step = ties.rounding.finest();
      report.heap_step =
          exceeds(ties.rounding.heaps.step, report.step) ? ties.rounding.heaps.step : 0;
      lowest[a] = ties.rounding.narrowest(rows_.bulks[a].scale);
      if (!ties.alone.empty()) lowest[a] = std::max(lowest[a], width_alone(a));
      if (rows_.bulks[a].scale == 0) lowest[a] = kInfinity;
    }
    // A width that all columns share collapses only on ties in all of them.
    if (request_.shape == Shape::kScalar) {
      lowest.assign(dims_, *std::min_element(lowest.begin(), lowest.end()));
    }
    for (Index a = 0; a < dims_; ++a) {
      const Index k = request_.shape == Shape::kScalar ? 0 : a;
      const double highest = limits_.highest[k];
      result_.columns[a].lowest = std::min(lowest[a], highest);
      limits_.lowest[k] = std::min(std::max(lowest[a], kCollapsed * rule_.diagonal(a)), highest);
    }
  }

  // That of `robust=False`, so that both reach the same maximum.
  Width plain_start() const {
    const double rows = std::max<double>(rows_.independent, likelihood_.points().rows());
    return normal_reference(spread_of(likelihood_.points(), likelihood_.weights(), request_.shape),
                            rows);
  }

  // The tails' gaps can hide a narrower maximum. If the criterion falls steeply once a background
  // takes them over, it is climbed again from half the width.
  void try_narrower(Maximum& best) {
    if (best.background == backgrounds_.tails) return;
    Width start = best.history.back();
    const Evaluation at =
        evaluate(start, backgrounds_.tails, Derivatives::kGradient, likelihood_.rough_rtol());
    if (!(-total(gradient_of(start, at)) > decisive_gain())) return;
    start.values = scaled(start.values, 0.5);
    ClimbOptions rough = options_;
    rough.tol = kRoughTol;
    const Maximum other = climb_from(start, backgrounds_.tails, rough);
    if (other.background == backgrounds_.tails && other.value > at.value + decisive_gain()) {
      best = climb_from(other.history.back(), other.background, options_);
    }
  }

  // Between two bounds, a nearly flat density has chance maxima at every width. The widest is taken
  // unless it is decisively lower. In more columns, the mirror images would cost too much.
  void try_widest(Maximum& best) {
    Width wide = best.history.back();
    for (Index a = 0; dims_ <= 2 && a < length(limits_.highest); ++a) {
      if (limits_.highest[a] < kInfinity) wide.values[wide.diagonal_index(a)] = limits_.highest[a];
    }
    if (wide.values == best.history.back().values) return;
    if (evaluate(wide, best.background).value > best.value - decisive_gain()) {
      best = climb_from(wide, best.background, options_);
    }
  }

  // Climbs the settled criterion with the caller's start and solver, unless that ends elsewhere.
  void climb_as_asked(Maximum& best) {
    Maximum asked =
        climb_from(request_.start.value_or(best.history.front()), best.background, request_.climb);
    // The same maximum, up to the solver's accuracy. A start must not choose among several.
    if (!asked.converged || std::abs(asked.value - best.value) < 1e-3 * decisive_gain()) {
      best = std::move(asked);
    }
  }

  Maximum climb_from(const Width& start, double background, ClimbOptions options) {
    for (double cut = dims_;;) {
      likelihood_.set_log_background(background);
      options.limits = limits_;
      options.most_aside = cut > 100 * dims_ ? kInfinity : 0.5;
      Maximum found{climb(likelihood_, start, options, context_), background};
      result_.passes += found.passes;
      if (raise_collapsed_floors(found.history.back())) continue;
      // The background is for a minority, so it is lowered if it claims more.
      if (found.share_aside <= options.most_aside) return found;
      background -= std::exchange(cut, 2 * cut);
    }
  }

  // Ties in a combination of columns, or among a few very heavy rows, show only once the width has
  // closed in on them.
  bool raise_collapsed_floors(const Width& width) {
    bool raised = false;
    for (Index a = 0; a < length(limits_.lowest); ++a) {
      const double floor = std::min(rule_.diagonal(a), limits_.highest[a]);
      if (width.diagonal(a) > 2 * kCollapsed * rule_.diagonal(a) || limits_.lowest[a] >= floor)
        continue;
      result_.columns[a].lowest = limits_.lowest[a] = floor;
      raised = true;
    }
    return raised;
  }

  Evaluation evaluate(const Width& width, double background,
                      Derivatives wanted = Derivatives::kNone, double rtol = 0) {
    ++result_.passes;
    likelihood_.set_log_background(background);
    return likelihood_.evaluate(width, wanted, context_, rtol);
  }

  // The value leaves out the prior, and a background that only the small sample brought in.
  Selection report(Maximum best, bool has_prior) {
    const bool plain = has_prior && (backgrounds_.needed == kNoBackground || best.rows_aside == 0);
    if (plain) best.background = kNoBackground, best.rows_aside = best.share_aside = 0;
    likelihood_.set_prior({}, 0);
    likelihood_.set_log_background(best.background);
    if (has_prior) best.value = evaluate(best.history.back(), best.background).value;
    result_.curve = curve_of(likelihood_, best.history.back(), request_.curve, context_);
    result_.has_prior = has_prior;
    result_.merged = rows_.copies;
    result_.set_aside = std::max(std::rint(best.share_aside * rows_.counted), best.rows_aside);
    result_.climb = std::move(best);
    return std::move(result_);
  }

  DistinctRows rows_;
  const Request& request_;
  Context& context_;
  Index dims_;
  Width rule_;
  Backgrounds backgrounds_;
  Likelihood likelihood_;
  ClimbOptions options_;
  Limits limits_;
  Selection result_;
};

Selection search(DistinctRows rows, const Request& request, Context& context) {
  const Index dropped = drop_unreachable(rows);
  if (request.shape == Shape::kFull) check_full_rank(rows);
  Selection result = Search(std::move(rows), request, context).run();
  result.set_aside += dropped;
  return result;
}

}  // namespace

Selection select_robust(Columns points, Columns weights, const Request& request, Context& context) {
  DistinctRows rows = resolve_ties(std::move(points), weights, request.resolutions, context);
  const Index d = rows.points.cols();
  weights = {};
  bool varies = false;
  for (Index a = 0; a < d; ++a) {
    const double scale = rows.bulks[a].scale;
    varies |= scale > 0;
    if (!stats::is_in_range(scale)) throw Degenerate{Degenerate::kRange, a};
    if (scale == 0 && request.shape != Shape::kScalar) throw Degenerate{Degenerate::kConstant, a};
  }
  if (!varies) throw Degenerate{Degenerate::kConstant, d == 1 ? 0 : -1};
  return search(std::move(rows), request, context);
}

}  // namespace itl::bandwidth
