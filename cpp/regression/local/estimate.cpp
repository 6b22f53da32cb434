#include "regression/local/estimate.hpp"

#include <cmath>

#include "regression/local/memory.hpp"
#include "regression/local/search.hpp"

namespace itl::regression::local {
namespace {

struct Stage {
  int most_rounds;
  noise::Tails tails;
  // The fit's own squared error is this multiple of its roughness.
  double roughness;
  // A row keeps all of its weight from this chance of being sound on. Below 1, the far rows of a
  // tail do not each lose a little, which would move the curve off their mean.
  double sound_enough;
};
constexpr Stage kFirstStage{5, noise::Tails::kLight, 0.15, 1};
constexpr Stage kSecondStage{3, noise::Tails::kAny, 2, 0.6};

// The weights stay once their changes times the residuals have this mean square, in noise
// variances.
constexpr double kSettledChange = 0.01;
constexpr double kNegligibleInflation = 1.02, kMostIsolation = 1 - 1e-9;
// On several columns, the members are the best widths, and those times 2 and 4.
constexpr Index kStackedRungs = 3;
// Beyond these shares of a column's range, float64 tells no width from the next.
constexpr double kLeastWidth = 1e-17, kGreatestWidth = 1e8;

class Iteration : public Estimate {
 public:
  Iteration(const Rows& rows, const Layout& layout, const Options& options, Context& context)
      : Estimate(rows, layout), options_(options), context_(context) {
    const Vector counts = product(sites.weights, sites.caps);
    ranks_ = scale_of(layout, ranks_of(layout, rows.table, counts, context), context);
    model.scales = {scale_of(layout, rows.table, context)};
    if (options.stacked) model.scales.push_back(ranks_);
    weigh();

    if (!options.widths.empty()) set_widths(options.widths, model.scales[0]);
    if (options.robust || has_local_shares()) settle(kFirstStage);
    if (options.widths.empty() && !has_local_shares()) choose_widths();
    settle(kSecondStage);
    if (!is_stale_) weigh();
  }

 private:
  bool is_textbook() const { return !options_.robust && !options_.stacked; }

  void settle(const Stage& stage) {
    for (int round = 0; round < stage.most_rounds; ++round) {
      if (is_stale_) has_widths_ ? fit_ladders() : descend_ladders();
      const bool is_local = has_local_shares() && &stage == &kSecondStage;
      inflation = 1;
      stack(is_local);
      if (is_local) {
        Vector counts(rows.count());
        for (Index i = 0; i < rows.count(); ++i) counts[i] = count_of(i);
        inflation = variance_inflation(rows, counts, sites, fits, left_out);
      }
      if (inflation > kNegligibleInflation) stack(true);
      is_stale_ = judge(stage) > kSettledChange;
      if (!is_stale_) break;
      weigh();
    }
  }

  void weigh() {
    sites = rows.sum_by_site(kept);
    const Vector none(layout.axes(), 0.0);
    model.offsets =
        is_textbook() ? Offsets{none, none} : level_offsets(layout, ranks_.places, sites);
    offsets_ = model.offsets.at(ranks_.places);
    sites.means = plus(std::move(sites.means), offsets_, -1);
  }

  // Passes over several columns are dear, and their own scale is enough to show gross errors.
  void descend_ladders() {
    model.ladders.clear(), fits.rungs.clear();
    for (Index l = 0; l < 1 + has_local_shares(); ++l) {
      Descent found = descend(layout, model.scales[l], sites, first_indices(sites.count()),
                              options_.stacked, context_);
      model.ladders.push_back(std::move(found.ladder));
      fits.rungs.push_back(std::move(found.rungs));
    }
  }

  // Climbs on the scale that has the best rung.
  void choose_widths() {
    const std::vector<Index> judged = judged_sites(layout, sites.count());
    std::vector<Descent> descents;
    if (!is_stale_ && length(judged) == sites.count()) {
      descents.push_back({model.ladders[0], std::move(fits.rungs[0]), judged});
    }
    for (Index l = length(descents); l < length(model.scales); ++l) {
      descents.push_back(
          descend(layout, model.scales[l], sites, judged, options_.stacked, context_));
    }
    const Index best = descents.back().least_loss(sites) < descents[0].least_loss(sites);
    const Scale& scale = model.scales[best];
    set_widths(climb_from(layout, scale, sites, descents[best], is_textbook(), context_), scale);
  }

  // Every scale gets the same widths in its own deviations.
  void set_widths(const Vector& widths, const Scale& given) {
    model.ladders.clear();
    for (const Scale& scale : model.scales) {
      Vector own = widths;
      for (Index c = 0; c < length(own); ++c) {
        own[c] *= scale.deviations[c] / given.deviations[c];
        own[c] =
            std::clamp(own[c], kLeastWidth * scale.ranges[c], kGreatestWidth * scale.ranges[c]);
      }
      // A single robust fit needs the rung before it, for its roughness.
      const Index fitted = options_.stacked ? kStackedRungs : 1 + options_.robust;
      model.ladders.push_back(ladder_to(own, scale, fitted, options_.stacked));
    }
    has_widths_ = is_stale_ = true;
  }

  void fit_ladders() {
    fits.rungs.clear();
    for (Index l = 0; l < length(model.scales); ++l) {
      const Ladder& ladder = model.ladders[l];
      std::vector<bool> wanted(ladder.size(), true);
      std::fill(wanted.begin() + 1, wanted.begin() + ladder.first, false);
      const Smoother smoother(layout, model.scales[l], sites.weights, sites.means);
      fits.rungs.push_back(
          fit_rungs(smoother, ladder, wanted, left_out_queries(model.scales[l], sites), context_));
    }
  }

  void stack(bool is_local) {
    Sites counted = sites;
    for (Index s = 0; s < sites.count(); ++s) counted.caps[s] *= 1 - isolation[s];
    const std::vector<Member> members = members_of(model.ladders);
    if (has_widths_ && !options_.stacked) {
      model.shares = Columns(1, length(members), 0.0);
      model.shares(0, length(members) - 1 - members.back().is_extrapolated) = 1;
    } else {
      model.shares = best_shares(members, fits, counted, inflation);
    }
    set_left_out(average(members, fits, model.shares));
    if (!is_local) return;
    const Vector sizes = deviations();
    LocalShares local =
        local_shares(members, fits, counted, model.shares, sizes, tail(sizes), inflation);
    set_left_out(average(members, fits, local.given_others));
    model.shares = std::move(local.given_all);
  }

  // 1 / ν of the Student's t that has the residuals' kurtosis, 3 + 6 / (ν - 4).
  double tail(const Vector& deviations) const {
    double weight = 0, squares = 0, fourths = 0;
    for (const Index i : targets.sample) {
      const double own = count_of(i), z = residuals[i] / deviations[rows.sites[i]];
      if (own > 0) weight += own, squares += own * z * z, fourths += own * z * z * z * z;
    }
    const double excess = fourths * weight / (squares * squares) - 3;
    return excess > 0 ? 1 / (4 + 6 / excess) : 0;
  }

  void set_left_out(Average found) {
    left_out = std::move(found);
    const Vector of_offsets = model.offsets.leverages_at(ranks_.places);
    residuals.resize(rows.count());
    for (Index i = 0; i < rows.count(); ++i) {
      // From the fit with all of the site's rows, less this row's own pull on it and on the
      // offsets.
      const Index s = rows.sites[i];
      const double single = sites.singles[s], own = std::min(rows.singles[i] * kept[i], single);
      const double leverage = left_out.leverages[s], mean = sites.means[s];
      const double miss = (1 + single * leverage) * (rows.targets[i] - offsets_[s] - mean) + mean -
                          left_out.values[s];
      residuals[i] =
          miss / ((1 + (single - own) * leverage) * std::max(1 - own * of_offsets[s], 0.5));
    }
    add_offsets(model.offsets, ranks_.places, left_out);
  }

  // Refits the noise, and returns how far that moved the weights.
  double judge(const Stage& stage) {
    // Where even the widest kernel finds no other row, the curve is known only to the targets'
    // spread, and to as much as the fit has moved from their median.
    Vector alone = fits.rungs[0][model.ladders[0].first].fallbacks, errors(sites.count());
    const double spread = this->spread();
    for (Index s = 0; s < sites.count(); ++s) {
      alone[s] *= alone[s] * (spread * spread + left_out.values[s] * left_out.values[s]);
      errors[s] = std::sqrt(alone[s] + stage.roughness * left_out.roughness[s]);
    }
    const noise::Residuals seen{
        residuals, {rows.table.view(), layout.levels()}, errors, &rows.sites};
    noise = noise::fit(targets, seen, context_, stage.tails);
    for (Index s = 0; has_local_shares() && s < sites.count(); ++s) {
      const double deviation = noise.deviation * noise.scales[s];
      isolation[s] =
          std::min(alone[s] / (alone[s] + deviation * deviation + kLeastVariance), kMostIsolation);
    }
    if (!options_.robust) {
      noise.sound = kept;
      return 0;
    }

    double moved = 0, squares = 0;
    for (Index i = 0; i < rows.count(); ++i) {
      const double share = std::min(noise.sound[i] / stage.sound_enough, 1.0);
      const double z = residuals[i] / noise.scales[rows.sites[i]], change = (share - kept[i]) * z;
      moved += rows.capped[i] * change * change;
      squares += rows.capped[i] * (share * z * z + kLeastVariance);
      kept[i] = share;
    }
    return moved / squares;
  }

  const Options& options_;
  Context& context_;
  Scale ranks_;
  Vector offsets_;  // At the sites.
  bool has_widths_ = false;
  bool is_stale_ =
      true;  // Whether the weights or the widths have moved since the ladders were fitted.
};

}  // namespace

Estimate::Estimate(const Rows& rows, const Layout& layout)
    : rows(rows),
      layout(layout),
      targets(rows.targets, rows.capped),
      kept(rows.count(), 1.0),
      sites(rows.sum_by_site(kept)),
      isolation(sites.count(), 0.0) {}

Vector Estimate::deviations() const {
  const std::vector<Index>& sample = targets.sample;
  const noise::Covariates columns{rows.table.view(), layout.levels()};
  Vector weights;
  for (const Index i : sample) weights.push_back(count_of(i));
  const noise::LocalDeviation local(gathered(residuals, sample), weights, columns,
                                    gathered(rows.sites, sample));
  Vector found = local.at(columns.values);
  for (double& deviation : found) deviation = std::max(deviation, std::sqrt(kLeastVariance));
  return found;
}

double Estimate::spread() const {
  double weight = 0, sum = 0, squares = 0;
  for (const Index i : targets.sample) {
    const double own = rows.capped[i] * kept[i], y = rows.targets[i];
    weight += own, sum += own * y, squares += own * y * y;
  }
  return std::sqrt(std::max(squares - sum * sum / weight, 0.0) / weight);
}

Estimate estimate(const Rows& rows, const Layout& layout, const Options& options,
                  Context& context) {
  return Iteration(rows, layout, options, context);
}

}  // namespace itl::regression::local
