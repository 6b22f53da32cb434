#include <cmath>

#include "bandwidth/degenerate.hpp"
#include "bandwidth/probe.hpp"
#include "bandwidth/select.hpp"
#include "bandwidth/spread.hpp"
#include "bandwidth/ties.hpp"

namespace itl {
namespace {

// The background density is this many rows per local scale, and e² times less for each further
// column, as the tails of a normal density thin out at least that fast.
constexpr double kBackgroundRows = 1;
constexpr double kThinning = 2;
// The gain in the total log likelihood for which a later maximum replaces the first. Smaller
// gains are common between the chance maxima of one normal sample.
constexpr double kDecisive = 4;

// Runs the climbs of one selection.
class Search {
 public:
  Search(DistinctRows rows, const Request& request, Context& context)
      : rows_(std::move(rows)),
        request_(request),
        context_(context),
        dims_(rows_.points.cols()),
        likelihood_(std::move(rows_.points), std::move(rows_.weights), request.sums, request.box,
                    std::move(rows_.twins)),
        options_(request.climb) {
    // The criterion must not depend on the solver that was asked for, so Newton's settles it.
    if (options_.solver == Solver::kFixedPoint) options_ = {};
    set_limits();
    const Width start = local_start();
    log_background_ = std::log(kBackgroundRows / rows_.independent) - kThinning * (dims_ - 1);
    for (Index a = 0; a < dims_; ++a) {
      log_background_ -= std::log(std::hypot(rows_.columns[a].scale, start.diagonal(a)));
    }
  }

  Selection run() {
    bool guarded = has_heavy_tails(likelihood_.points(), likelihood_.weights(), rows_.independent);
    if (guarded && request_.shape == Shape::kFull) check_full_rank();
    Climb best = guarded ? climb_guarded(local_start()) : climb_from(plain_start(), false);
    if (best.converged) guarded |= improve(best);
    if (guarded && best.converged && best.rows_aside == 0) {
      guarded = false;
      append(best, climb_from(best.history.back(), false));
    }
    if (request_.start || request_.climb.solver == Solver::kFixedPoint) {
      options_.solver = request_.climb.solver;
      options_.tol = request_.climb.tol;
      options_.max_passes = request_.climb.max_passes;
      Climb asked = climb_from(request_.start ? *request_.start : best.history.front(), guarded);
      if (!asked.converged || asked.value > best.value - 1e-3 * margin()) best = std::move(asked);
    }
    use_background(guarded);
    result_.curve = curve_of(likelihood_, best.history.back(), request_.curve, context_);
    result_.merged = rows_.copies;
    result_.set_aside =
        rows_.counted > 0 ? std::rint(best.share_aside * rows_.counted) : best.rows_aside;
    result_.climb = std::move(best);
    return std::move(result_);
  }

 private:
  double margin() const { return kDecisive / rows_.independent; }
  Index entry_of(Index a) const { return request_.shape == Shape::kScalar ? 0 : a; }

  void use_background(bool on) {
    likelihood_.set_log_background(on ? log_background_ : -kInfinity);
  }

  // The width that a column would get by itself, with its layers merged or cut down.
  double width_alone(Index a) {
    const Tally& tally = rows_.columns[a].layers;
    const auto column = [&](const Buffer<double>& x) {
      return Columns(MatrixView{x.data(), length(x), 1, 1, 0});
    };
    const Request alone{Shape::kScalar, {}, request_.box.column(a), {}, request_.sums, {}};
    const Selection found =
        select_robust(column(tally.values), column(tally.counts), alone, context_);
    result_.passes += found.passes;
    return found.climb.history.back().values[0];
  }

  void set_limits() {
    // Just above its floor a lattice's ripple can still pass for a maximum, so no search starts
    // there.
    constexpr double kClearSteps = 0.9;
    Limits& limits = options_.limits = limits_within(request_.box, request_.shape, dims_);
    clear_ = limits;
    for (Index a = 0; a < dims_; ++a) {
      const ColumnFacts& facts = rows_.columns[a];
      ColumnReport& report = result_.columns.emplace_back();
      report.atoms = facts.atoms;
      for (const Lattice& lattice : facts.lattices) {
        (report.step == 0 ? report.step : report.heap_step) = lattice.step;
        report.lowest = std::max(report.lowest, comb_free_width(lattice, facts.scale));
      }
      if (request_.shape != Shape::kScalar && !facts.layers.values.empty()) {
        report.lowest = std::max(report.lowest, width_alone(a));
      }
      const Index k = entry_of(a);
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
      entry = std::hypot(entry, rows_.columns[a].scale / std::sqrt(shared_by));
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
    const std::vector<double> centre = rough_centre(points);
    Columns weights(points.rows(), 1);
    for (Index i = 0; i < points.rows(); ++i) {
      double distance = 1;
      for (Index a = 0; a < dims_; ++a) {
        distance = std::max(distance, std::abs(points(i, a) - centre[a]) / rows_.columns[a].scale);
      }
      weights(i, 0) = 1 / (distance * distance);
    }
    spread_of(points, weights, Shape::kFull);
  }

  Climb climb_from(const Width& start, bool guarded) {
    use_background(guarded);
    const Width reference = local_start();
    if (request_.shape == Shape::kFull) {
      options_.inspect = CollapseWatch(likelihood_.points(), reference);
    }
    for (;;) {
      try {
        Climb found = climb(likelihood_, start, options_, context_);
        result_.passes += found.passes;
        return found;
      } catch (const Degenerate& layers) {
        // Ties in a combination of columns show only once a full width has closed in on them.
        const Index a = layers.column;
        const double lowest = std::min(reference.diagonal(a), options_.limits.highest[a]);
        if (options_.limits.lowest[a] >= lowest) throw;
        result_.columns[a].lowest = options_.limits.lowest[a] = clear_.lowest[a] = lowest;
      }
    }
  }

  // The background is for a minority, so it is lowered if it claims more.
  Climb climb_guarded(const Width& start) {
    for (double cut = dims_;; cut *= 2) {
      Climb found = climb_from(start, true);
      if (found.share_aside <= 0.5 || cut > 100 * dims_) return found;
      log_background_ -= cut;
    }
  }

  // Replaces a maximum by a decisively better one of the guarded criterion, if there is one.
  bool improve(Climb& best) {
    use_background(true);
    const Probe probe =
        probe_below(likelihood_, best.history.back(), clear_, margin() / 2, context_);
    result_.passes += probe.passes;
    if (!probe.lead) return false;
    Climb other = climb_from(*probe.lead, true);
    if (other.value < probe.value_at_top + margin() || other.share_aside > 0.5) return false;
    best = std::move(other);
    return true;
  }

  static void append(Climb& first, Climb second) {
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
  Limits clear_;  // Where a search may start.
  double log_background_ = 0;
  Selection result_;
};

}  // namespace

Selection select_robust(Columns points, Columns weights, const Request& request, Context& context) {
  DistinctRows rows = resolve_ties(std::move(points), std::move(weights), context);
  const Index d = rows.points.cols();
  if (rows.points.rows() < 2) throw Degenerate{Degenerate::kConstant, d == 1 ? 0 : -1};
  for (Index a = 0; request.shape != Shape::kScalar && a < d; ++a) {
    if (rows.columns[a].scale == 0) throw Degenerate{Degenerate::kConstant, a};
  }
  return Search(std::move(rows), request, context).run();
}

}  // namespace itl
