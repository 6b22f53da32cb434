#include "regression/local/model.hpp"

#include <cmath>

#include "regression/interpolation.hpp"

namespace itl::regression::local {

Average predict(const Model& model, const Layout& layout, const Columns& places, Context& context) {
  const std::vector<Member> members = members_of(model.ladders);
  Fits fits;
  for (Index l = 0; l < length(model.ladders); ++l) {
    const Ladder& ladder = model.ladders[l];
    std::vector<bool> is_used(ladder.size(), false);
    is_used[0] = true;
    for (Index k = 0; k < length(members); ++k) {
      if (members[k].ladder != l || largest_share(model.shares, k) == 0) continue;
      is_used[members[k].rung] = is_used[members[k].rung - members[k].is_extrapolated] = true;
    }
    const Scale& scale = model.scales[l];
    const Smoother smoother(layout, scale, model.weights, model.means);
    const Queries queries{
        l == 0 ? places : carried(layout, model.scales[0].places, scale.places, places, context)};
    fits.rungs.push_back(fit_rungs(smoother, ladder, is_used, queries, context));
  }
  Average found = average(members, fits, model.shares);
  add_offsets(model.offsets, places, found);
  return found;
}

void add_offsets(const Offsets& offsets, const Columns& places, Average& found) {
  found.values = plus(std::move(found.values), offsets.at(places));
  // The two errors add up where the levels are pooled, and are the same one where they are not.
  const Vector leverages = offsets.leverages_at(places);
  for (Index i = 0; i < places.rows(); ++i) {
    if (leverages[i] > 0) found.variances[i] = std::hypot(found.variances[i], leverages[i]);
  }
}

void interpolate(const double* nodes, const double* values, Index count, const MatrixView& queries,
                 double* out, Context& context) {
  // Several searches at a time, so that their cache misses overlap.
  constexpr Index kBand = 4096, kAbreast = 8;
  context.parallel_for(ceil_div(queries.rows, kBand), 50.0 * queries.rows, [&](Index task, int) {
    const Index end = std::min(queries.rows, (task + 1) * kBand);
    for (Index first = task * kBand; first < end; first += kAbreast) {
      double x[kAbreast];
      Index below[kAbreast] = {};
      for (Index k = 0; k < kAbreast; ++k) x[k] = queries(std::min(first + k, end - 1), 0);
      for (Index left = count; left > 1; left -= left / 2) {
        for (Index k = 0; k < kAbreast; ++k)
          below[k] += (nodes[below[k] + left / 2] <= x[k]) * (left / 2);
      }
      for (Index k = 0; k < std::min(kAbreast, end - first); ++k) {
        const Between last(nodes + below[k], std::min<Index>(count - below[k], 2), x[k]);
        out[first + k] = last.of(values + below[k]);
      }
    }
  });
}

}  // namespace itl::regression::local
