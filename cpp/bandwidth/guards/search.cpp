#include <cmath>

#include "bandwidth/degenerate.hpp"
#include "bandwidth/guards/probe.hpp"
#include "bandwidth/guards/ties.hpp"
#include "bandwidth/rules.hpp"
#include "bandwidth/select.hpp"
#include "stats/scale.hpp"

namespace itl::bandwidth {
namespace {

constexpr double kNoBackground = -kInfinity;

std::vector<Bulk> bulks_of(const DistinctRows& rows) {
  std::vector<Bulk> bulks;
  for (const ColumnFacts& facts : rows.columns) bulks.push_back(facts.bulk);
  return bulks;
}

// Drops rows, such as a sentinel of 1e308, whose distances would overflow. Returns their number.
Index drop_unreachable(DistinctRows& rows) {
  constexpr double kFarthest = 1e50;
  const std::vector<Bulk> bulks = bulks_of(rows);
  const auto is_far = [](const Bulk& bulk) { return bulk.reach() > kFarthest; };
  if (std::none_of(bulks.begin(), bulks.end(), is_far)) return 0;
  const Buffer<Index> near = rows_within(rows.points, bulks, kFarthest);
  const Index dropped = rows.points.rows() - length(near);
  if (length(near) < 2) return 0;
  for (Columns* part : {&rows.points, &rows.weights, &rows.twins}) {
    *part = part->gather(near.data(), length(near));
  }
  for (Index a = 0; a < rows.points.cols(); ++a) {
    const auto [least, greatest] =
        std::minmax_element(rows.points.col(a), rows.points.col(a) + length(near));
    rows.columns[a].bulk.least = *least;
    rows.columns[a].bulk.greatest = *greatest;
  }
  rows.counted = std::max(rows.counted - dropped, 0.0);
  return dropped;
}

// Runs the climbs of one selection.
class Search {
 public:
  Search(DistinctRows rows, const Request& request, Context& context)
      : rows_(std::move(rows)),
        request_(request),
        context_(context),
        dims_(rows_.points.cols()),
        likelihood_(std::move(rows_.points), std::move(rows_.weights), request.sums, request.bounds,
                    std::move(rows_.twins)),
        options_(request.climb),
        bulks_(bulks_of(rows_)) {
    // The criterion must not depend on the solver that was asked for, so Newton's settles it.
    if (options_.solver == Solver::kFixedPoint) options_ = {};
    set_limits();
  }

  Selection run() {
    const Tails tails =
        tails_of(likelihood_.points(), likelihood_.weights(), bulks_, rows_.independent);
    const Backgrounds levels = backgrounds_for(bulks_, local_start(), rows_.independent);
    Summit best = tails == Tails::kLight
                      ? climb_from(plain_start(), kNoBackground)
                      : climb_guarded(tails == Tails::kHeavy ? levels.heavy : levels.faint);
    if (best.converged) look_below(best, tails == Tails::kHeavy ? best.background : levels.sparse);
    if (best.converged) look_at_ceiling(best);
    // A background that sets no row aside has nothing to do.
    if (best.converged && best.background != kNoBackground && best.rows_aside == 0) {
      continue_with(best, climb_from(best.history.back(), kNoBackground));
    }
    if (request_.start || request_.climb.solver == Solver::kFixedPoint) climb_as_asked(best);

    likelihood_.set_log_background(best.background);
    result_.curve = curve_of(likelihood_, best.history.back(), request_.curve, context_);
    result_.merged = rows_.copies;
    result_.set_aside =
        rows_.counted > 0 ? std::rint(best.share_aside * rows_.counted) : best.rows_aside;
    result_.climb = std::move(best);
    return std::move(result_);
  }

 private:
  struct Summit : Climb {
    double background;  // The logarithm of that of the criterion that was climbed.
  };

  // The gain for which another maximum replaces the first. The chance maxima of a normal sample
  // differ by less, 99 times in 100; the total likelihood varies with the width as n^(1/5).
  double decisive_gain() const {
    const double n = rows_.independent;
    return std::max(4.0, 1.25 * std::pow(n, 0.2)) * std::sqrt(std::min<double>(dims_, 5)) / n;
  }

  // The width that a column would get by itself, with its layers merged or cut down.
  double layer_floor(Index a) {
    const Tally& tally = rows_.columns[a].layers;
    const auto column = [&](const Buffer<double>& x) {
      return Columns(MatrixView{x.data(), length(x), 1, 1, 0});
    };
    const Request alone{
        Shape::kScalar, {}, request_.bounds.column(a), {Solver::kNewton, 1e-3, 50, nullptr, {}},
        request_.sums,  {}};
    const Selection found =
        select_robust(column(tally.values), column(tally.counts), alone, context_);
    result_.passes += found.passes;
    double width = found.climb.history.back().values[0];
    // Atoms hold the width at its floor, so that grows with the columns as a width should.
    if (!rows_.columns[a].atoms.empty())
      width *= std::pow(rows_.independent, 0.2 - 1.0 / (dims_ + 4));
    // A width that all columns share is not raised beyond what the narrowest of them can bear.
    for (Index b = 0; request_.shape == Shape::kScalar && b < dims_; ++b) {
      const Width own{Shape::kScalar, dims_, {bulks_[b].deviation()}};
      if (own.values[0] > 0)
        width = std::min(width, normal_reference(own, rows_.independent).values[0]);
    }
    return width;
  }

  void set_limits() {
    // Just above its floor a lattice's ripple can still pass for a maximum, so no search starts
    // there.
    constexpr double kClearSteps = 0.9;
    Limits& limits = options_.limits = limits_within(request_.bounds, request_.shape, dims_);
    clear_ = limits;
    for (Index a = 0; a < dims_; ++a) {
      const ColumnFacts& facts = rows_.columns[a];
      ColumnReport& report = result_.columns.emplace_back();
      report.atoms = facts.atoms;
      for (const Lattice& lattice : facts.lattices) {
        (report.step == 0 ? report.step : report.heap_step) = lattice.step;
        report.lowest = std::max(report.lowest, comb_free_width(lattice, facts.bulk.scale));
      }
      if (!facts.layers.values.empty()) report.lowest = std::max(report.lowest, layer_floor(a));
      const Index k = request_.shape == Shape::kScalar ? 0 : a;
      report.lowest = std::min(report.lowest, limits.highest[k]);
      limits.lowest[k] = std::max(limits.lowest[k], report.lowest);
      const double clear = kClearSteps * std::max(report.step, report.heap_step);
      clear_.lowest[k] =
          std::min(std::max({clear_.lowest[k], report.lowest, clear}), limits.highest[k]);
    }
  }

  Width local_start() const {
    Width spread{request_.shape, dims_, {}};
    spread.values.resize(spread.diagonal_index(dims_ - 1) + 1, 0.0);
    for (Index a = 0; a < dims_; ++a) {
      double& entry = spread.values[spread.diagonal_index(a)];
      const double shared_by = request_.shape == Shape::kScalar ? dims_ : 1;
      entry = std::hypot(entry, bulks_[a].scale / std::sqrt(shared_by));
    }
    return clear_.confine(normal_reference(spread, rows_.independent));
  }

  Width plain_start() const {
    const double rows = std::max<double>(rows_.independent, likelihood_.points().rows());
    return clear_.confine(normal_reference(
        spread_of(likelihood_.points(), likelihood_.weights(), request_.shape), rows));
  }

  // Throws if the rows are singular. Far rows get less weight, or they would make the rest look so.
  void check_full_rank() const {
    const Columns& points = likelihood_.points();
    const std::vector<double> centre = stats::rough_centre(points);
    Columns weights(points.rows(), 1);
    for (Index i = 0; i < points.rows(); ++i) {
      double distance = 1;
      for (Index a = 0; a < dims_; ++a) {
        distance = std::max(distance, std::abs(points(i, a) - centre[a]) / bulks_[a].scale);
      }
      weights(i, 0) = 1 / (distance * distance);
    }
    spread_of(points, weights, Shape::kFull);
  }

  Summit climb_from(const Width& start, double background) {
    likelihood_.set_log_background(background);
    const Width reference = local_start();
    options_.inspect = [reference, start](const Width& width, const Evaluation&) {
      constexpr double kCollapsed = 1e-12;
      for (Index a = 0; a < width.dims; ++a) {
        if (width.diagonal(a) < std::min(kCollapsed * reference.diagonal(a), start.diagonal(a)))
          throw Degenerate{Degenerate::kLayers, a};
      }
    };
    for (;;) {
      try {
        Summit found{climb(likelihood_, start, options_, context_), background};
        result_.passes += found.passes;
        return found;
      } catch (const Degenerate& layers) {
        // Ties in a combination of columns, or among a few very heavy rows, show only once the
        // width has closed in on them.
        const Index a = layers.column;
        const double lowest = std::min(reference.diagonal(a), options_.limits.highest[a]);
        if (options_.limits.lowest[a] >= lowest) throw;
        result_.columns[a].lowest = options_.limits.lowest[a] = clear_.lowest[a] = lowest;
      }
    }
  }

  // The background is for a minority, so it is lowered if it claims more.
  Summit climb_guarded(double background) {
    if (request_.shape == Shape::kFull) check_full_rank();
    for (double cut = dims_;; background -= cut, cut *= 2) {
      Summit found = climb_from(local_start(), background);
      if (found.share_aside <= 0.5 || cut > 100 * dims_) return found;
    }
  }

  // Moves to a narrower maximum if, over this background, it is decisively higher.
  void look_below(Summit& best, double background) {
    likelihood_.set_log_background(background);
    ProbeOptions options{bulks_, clear_, rows_.independent, decisive_gain() / 2, std::nullopt};
    if (background == best.background) options.value_at_top = best.value;
    const Probe probe = probe_below(likelihood_, best.history.back(), options, context_);
    result_.passes += probe.passes;
    if (!probe.lead) return;
    Summit other = climb_from(*probe.lead, background);
    if (other.value > probe.value_at_top + decisive_gain() && other.share_aside <= 0.5) {
      best = std::move(other);
    }
  }

  // Between two bounds, a nearly flat density has chance maxima at every width. The widest is taken
  // unless it is decisively lower. In more columns, the mirror images would cost too much.
  void look_at_ceiling(Summit& best) {
    Width wide = best.history.back();
    for (Index a = 0; dims_ <= 2 && a < length(clear_.highest); ++a) {
      if (clear_.highest[a] < kInfinity) wide.values[wide.diagonal_index(a)] = clear_.highest[a];
    }
    if (wide.values == best.history.back().values) return;
    likelihood_.set_log_background(best.background);
    ++result_.passes;
    const double value = likelihood_.evaluate(wide, Derivatives::kNone, context_).value;
    if (value > best.value - decisive_gain()) best = climb_from(wide, best.background);
  }

  // Climbs the settled criterion with the caller's start and solver, unless that ends lower.
  void climb_as_asked(Summit& best) {
    const Limits limits = options_.limits;
    options_ = request_.climb;
    options_.limits = limits;
    Summit asked = climb_from(request_.start.value_or(best.history.front()), best.background);
    // Where the width is near its floor, the ripple of a lattice is no reason to prefer it.
    const double gain = asked.value - best.value;
    const bool clear = clear_.confine(asked.history.back()).values == asked.history.back().values;
    if (!asked.converged || (gain > -1e-3 * decisive_gain() && (clear || gain < 1e-9))) {
      best = std::move(asked);
    }
  }

  static void continue_with(Summit& first, Summit second) {
    second.history.insert(second.history.begin(), first.history.begin(), first.history.end() - 1);
    second.passes += first.passes;
    first = std::move(second);
  }

  DistinctRows rows_;
  const Request& request_;
  Context& context_;
  Index dims_;
  Likelihood likelihood_;
  ClimbOptions options_;
  std::vector<Bulk> bulks_;
  Limits clear_;  // Where a search may start.
  Selection result_;
};

}  // namespace

Selection select_robust(Columns points, Columns weights, const Request& request, Context& context) {
  DistinctRows rows = resolve_ties(std::move(points), std::move(weights), context);
  const Index d = rows.points.cols();
  if (rows.points.rows() < 2) throw Degenerate{Degenerate::kConstant, d == 1 ? 0 : -1};
  for (Index a = 0; request.shape != Shape::kScalar && a < d; ++a) {
    if (rows.columns[a].bulk.scale == 0) throw Degenerate{Degenerate::kConstant, a};
  }
  const Index dropped = drop_unreachable(rows);
  if (request.shape == Shape::kFull && rows.points.rows() <= d) {
    throw Degenerate{Degenerate::kSingular, rows.points.rows() - 1};
  }
  Selection result = Search(std::move(rows), request, context).run();
  result.set_aside += dropped;
  return result;
}

}  // namespace itl::bandwidth
