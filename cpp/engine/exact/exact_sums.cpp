#include "engine/exact/exact_sums.hpp"

#include <optional>

#include "engine/cost.hpp"
#include "engine/exact/difference_worker.hpp"
#include "engine/exact/product_worker.hpp"
#include "stats/scale.hpp"

namespace itl::engine {
namespace {

// Inner products win once this many targets share the framing.
constexpr Index kProductTargets = 32;
// What inner products may cost a sum that is to be exact, at worst: the finest `rtol`.
constexpr double kExactRtol = 1e-12;
// Each way takes about twice the time of the one before, and redoes the rows that it left in doubt.
enum class Way { kSingleProducts, kDoubleProducts, kDifferences };

Columns zero_sums(Index rows, const Columns& weights, const Query& query) {
  return Columns(rows, std::max<Index>(weights.cols(), 1) * length(query.terms), 0.0);
}

double cycles_of(const Job& job) {
  const double pairs = 1.0 * job.targets.rows() * job.sources.rows() / (job.is_self() ? 2 : 1);
  return pairs * pair_cycles(job.sources.points, job.sources.weights, job.query, 0);
}

void run(const Job& job, Way way, double rtol, Context& context);

void redo(const Job& job, const Buffer<Index>& rows, Way way, double rtol, Context& context) {
  if (rows.empty()) return;
  const Columns points = job.targets.points.gather(rows.data(), length(rows));
  const Side sources{job.sources.points, job.sources.weights, nullptr};
  Columns sums = zero_sums(length(rows), sources.weights, job.query);
  Buffer<Index> own = rows;
  for (Index& row : own) row = job.own_source(row);
  run({job.query, {points, sources.weights, &sums}, sources, own.data()}, way, rtol, context);
  for (Index c = 0; c < sums.cols(); ++c) {
    for (Index k = 0; k < length(rows); ++k) (*job.targets.sums)(rows[k], c) = sums(k, c);
  }
}

// Does nothing, and returns false, where redoing the doubtful rows would cost more than it saves.
template <class Scalar>
bool run_by_products(const Job& job, double rtol, Context& context) {
  using Rows = FramedRows<Scalar>;
  constexpr Way next = Rows::kSingle ? Way::kDoubleProducts : Way::kDifferences;
  const bool is_mutual = job.is_mirrored() && !job.is_self();
  if (!Rows::may_serve(job.sources, rtol)) return false;
  if (is_mutual && !Rows::may_serve(job.targets, rtol)) return false;
  const Vector centre = stats::rough_centre(job.sources.points);
  const Rows sources(job.sources, centre, job.query.widths, context);
  std::optional<Rows> others;
  if (!job.is_self()) {
    const Columns none;
    const Side side{job.targets.points, is_mutual ? job.targets.weights : none, nullptr};
    others.emplace(side, centre, job.query.widths, context);
  }
  const Rows& targets = others ? *others : sources;
  const Index expected = length(sources.doubtful(targets, nullptr, job.query, rtol));
  if (expected * (job.is_mirrored() ? 4 : 2) > job.targets.rows()) return false;

  run_blocks(job, ProductWorker<Scalar>(job, targets, sources), cycles_of(job), context);
  redo(job, sources.doubtful(targets, job.targets.sums, job.query, rtol), next, rtol, context);
  if (is_mutual) {
    redo({job.query, job.sources, job.targets},
         targets.doubtful(sources, job.sources.sums, job.query, rtol), next, rtol, context);
  }
  return true;
}

void run(const Job& job, Way way, double rtol, Context& context) {
  rtol = std::max(rtol, kExactRtol);
  if (job.sources.points.cols() < kProductDims || job.targets.rows() < kProductTargets ||
      job.query.small_terms) {
    way = Way::kDifferences;
  }
  if (way == Way::kSingleProducts && run_by_products<float>(job, rtol, context)) return;
  if (way != Way::kDifferences && run_by_products<double>(job, rtol, context)) return;
  run_blocks(job, DifferenceWorker(job), cycles_of(job), context);
}

}  // namespace

Columns pair_sums(const Columns& sources, const Columns& weights, const Query& query, double rtol,
                  Context& context) {
  const Columns& points = query.targets ? *query.targets : sources;
  Columns sums = zero_sums(points.rows(), weights, query);
  const Side targets{points, weights, &sums};
  for (Index c = 0; !query.targets && !query.leave_one_out && c < targets.weight_columns(); ++c) {
    double* own = sums.col(c * length(query.terms));
    for (Index i = 0; i < points.rows(); ++i) own[i] = weights.cols() ? weights(i, c) : 1;
  }
  run({query, targets, {sources, weights, query.targets ? nullptr : &sums}}, Way::kSingleProducts,
      rtol, context);
  return sums;
}

std::pair<Columns, Columns> mutual_sums(const Columns& sources, const Columns& weights,
                                        const Columns& target_weights, const Query& query,
                                        Context& context) {
  std::pair sums{zero_sums(query.targets->rows(), weights, query),
                 zero_sums(sources.rows(), weights, query)};
  run({query, {*query.targets, target_weights, &sums.first}, {sources, weights, &sums.second}},
      Way::kDoubleProducts, 0, context);
  return sums;
}

Columns pair_sums_of_rows(const Columns& sources, const Columns& weights, const Query& query,
                          Index begin, Index end, Context& context) {
  Columns sums = zero_sums(end - begin, weights, query);
  const Side targets{query.targets ? *query.targets : sources, weights, &sums, begin};
  DifferenceWorker worker({query, targets, {sources, weights, nullptr}});
  add_rows(worker, {begin, end}, sources, context);
  return sums;
}

}  // namespace itl::engine
