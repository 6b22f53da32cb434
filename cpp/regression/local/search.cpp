#include "regression/local/search.hpp"

#include <cmath>

namespace itl::regression::local {
namespace {

// One column's widest kernel, in deviations, unless half its range is less.
constexpr double kFirstDeviations = 4;
// In gaps. Under this width, a row that is alone at its place has too few neighbours to be judged.
constexpr double kNarrowestAlone = 0.8;
// On several columns, the descent ends before the fits rest on wider ones by this share. The widths
// would then hardly matter, and a climb would find no slope.
constexpr double kMostFallback = 0.1;
// Among few sites the textbook's criterion has several minima.
constexpr Index kMostStarts = 4, kFewSites = 500;

}  // namespace

double Descent::loss(const Sites& sites, Index k) const {
  double sum = 0;
  for (Index i = 0; i < length(judged); ++i)
    sum += sites.loss(judged[i], rungs[k].values[i], rungs[k].leverages[i]);
  return sum;
}

double Descent::least_loss(const Sites& sites) const {
  double least = kInfinity;
  for (Index k = 0; k < ladder.size(); ++k) least = std::min(least, loss(sites, k));
  return least;
}

Descent descend(const Layout& layout, const Scale& scale, const Sites& sites,
                std::vector<Index> judged, bool is_stacked, Context& context) {
  const Smoother smoother(layout, scale, sites.weights, sites.means);
  const Queries queries = left_out_queries(scale, sites).subset(judged);
  Descent found{{is_stacked}, {}, std::move(judged)};
  Ladder& ladder = found.ladder;
  std::vector<Rung>& rungs = found.rungs;
  rungs.push_back(fit_rung(smoother, ladder, 0, queries, nullptr, context));

  const double per_site = sites.observations() / sites.count();
  const double narrowest =
      std::clamp(kNarrowestAlone / (per_site * per_site), kNarrowest, kNarrowestAlone);
  // Among many columns, a kernel of one deviation reaches no other row.
  double multiple = layout.is_curve()
                        ? std::min(kFirstDeviations, scale.ranges[0] / scale.deviations[0] / 2)
                        : std::max(2.0, std::sqrt(layout.columns()));
  for (double last = kInfinity;; multiple /= 2) {
    Vector widths = scale.deviations;
    bool has_room = false;
    for (Index c = 0; c < layout.columns(); ++c) {
      // The weight of other levels falls far faster than a width does.
      widths[c] *= layout.is_numeric(c) ? multiple : std::sqrt(multiple);
      has_room |= widths[c] > narrowest * scale.gaps[c];
    }
    if (!has_room && ladder.size() > 1) break;
    ladder.widths.push_back(widths);
    rungs.push_back(fit_rung(smoother, ladder, ladder.size() - 1, queries, &rungs.back(), context));
    if (layout.is_curve()) continue;
    if (ladder.size() > 2 &&
        total(rungs.back().fallbacks) > kMostFallback * queries.places.rows()) {
      ladder.widths.pop_back(), rungs.pop_back();
      break;
    }
    const double loss = found.loss(sites, ladder.size() - 1);
    if (ladder.size() > 3 && !(loss < last)) break;
    last = loss;
  }
  return found;
}

Vector climb_from(const Layout& layout, const Scale& scale, const Sites& sites,
                  const Descent& descent, bool exact, Context& context) {
  const Ladder& ladder = descent.ladder;
  std::vector<std::pair<double, Index>> best;
  for (Index k = 1; k < ladder.size(); ++k) best.emplace_back(descent.loss(sites, k), k);
  std::sort(best.begin(), best.end());
  best.resize(std::min(length(best), exact && sites.count() <= kFewSites ? kMostStarts : 1));
  std::vector<Start> starts;
  for (const auto& [loss, k] : best) starts.push_back({ladder.widths[k], descent.rungs[k - 1]});
  return best_widths(layout, scale, sites, starts, exact, context);
}

Ladder ladder_to(const Vector& widths, const Scale& scale, Index members, bool is_stacked) {
  Ladder ladder{is_stacked, {widths}};
  for (;;) {
    Vector wider = ladder.widths.back();
    for (Index c = 0; c < length(wider); ++c) wider[c] *= wider[c] < 2 * scale.ranges[c] ? 2 : 1;
    if (wider == ladder.widths.back()) break;
    ladder.widths.push_back(wider);
  }
  ladder.first = std::max<Index>(ladder.size() - members, 0) + 1;
  ladder.widths.emplace_back();
  std::reverse(ladder.widths.begin(), ladder.widths.end());
  return ladder;
}

}  // namespace itl::regression::local
