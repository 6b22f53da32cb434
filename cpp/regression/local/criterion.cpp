#include "regression/local/criterion.hpp"

#include <cmath>

#include "infra/sampling.hpp"
#include "regression/local/tuning.hpp"

namespace itl::regression::local {
namespace {

// In the logarithm of a width. The sums' error is about its square.
constexpr double kDifferenceStep = 1e-5;
// Residuals below 1e-7 of the targets are mostly the sums' error, and must not steer the search.
constexpr double kLeastRelativeLoss = 1e-14;
// A scan ends once fewer of the fits than this stand. The widths then hardly matter, and a climb
// would find no slope.
constexpr double kLeastTrusted = 0.7;
// With several columns, a sample of the sites is judged once a pass has more pairs than this.
constexpr Index kMostPairs = 100'000'000, kLeastJudges = 4096;

std::vector<Index> judges_among(const Layout& layout, Index sites) {
  const Index most = std::max(kLeastJudges, kMostPairs / sites);
  if (layout.is_curve() || sites <= most) return first_indices(sites);
  std::vector<Index> judges(most);
  for (Index k = 0; k < most; ++k) judges[k] = scattered(k, sites);
  std::sort(judges.begin(), judges.end());
  judges.erase(std::unique(judges.begin(), judges.end()), judges.end());
  return judges;
}

}  // namespace

LeftOutError::LeftOutError(const Layout& layout, const Sites& sites,
                           const std::vector<Extent>& extents, double needed)
    : sites_(sites),
      extents_(extents),
      smoother_(layout, sites.places, sites.weights, sites.means, needed),
      judges_(judges_among(layout, sites.count())) {
  for (Index c = 0; c < layout.columns(); ++c) {
    limits_.lowest.push_back(kNarrowest * extents[c].gap);
    limits_.highest.push_back(kWidest * extents[c].range);
  }
  for (const Index s : judges_) {
    if (sites.singles[s] > 0) observations_ += sites.weights[s] / sites.singles[s];
    least_loss_ += kLeastRelativeLoss * LeftOut{}.loss(sites, s);
  }
}

LeftOutError::Trial LeftOutError::trial_at(const Vector& widths, Vector* gradient,
                                           Context& context) const {
  Trial trial{0, 0, wider_};
  const LocalFits fits = smoother_.at_sites(judges_, widths, context);
  const Index count = length(judges_);
  Vector by_precision(count, 0.0), by_numerator(count, 0.0);
  double loss = least_loss_;
  for (Index i = 0; i < count; ++i) {
    const Index s = judges_[i];
    const auto [precision, own] = leave_one_out(sites_, s, fits.precisions[i], fits.numerators[i]);
    const double ratio = precision / smoother_.needed(), share = trust(ratio);
    const LeftOut change{own.fit - wider_[i].fit, own.pull - wider_[i].pull};
    trial.trusted += share / count;
    LeftOut& blend = trial.fits[i];
    blend.add(share, change);
    loss += blend.loss(sites_, s);
    if (!gradient || share == 0 || fits.precisions[i] == 0) continue;
    const double say = say_of(sites_.singles[s]);
    const double by_fit = 2 * say * sites_.weights[s] * (blend.fit - sites_.means[s]);
    const double by_pull = 2 * say * sites_.scatters[s] * (1 + blend.pull);
    const double rise = ratio < 1 ? 6 * ratio * (1 - ratio) / smoother_.needed() : 0;
    by_numerator[i] = by_fit * share / precision;
    by_precision[i] = rise * (by_fit * change.fit + by_pull * change.pull) -
                      share * (by_fit * own.fit + by_pull * own.pull) / precision;
  }
  if (gradient) {
    *gradient = scaled(
        width_gradient(smoother_, judges_, widths, fits, by_precision, by_numerator, context),
        -observations_ / 2 / loss);
  }
  trial.value = -observations_ / 2 * std::log(loss);
  return trial;
}

bandwidth::Slope LeftOutError::slope_at(const bandwidth::Width& width, bool,
                                        Context& context) const {
  bandwidth::Slope slope;
  // One column's sums take linear time, so a second pass is cheaper than a visit to every pair.
  const bool by_difference = smoother_.layout().is_curve();
  slope.at.value = trial_at(width.values, by_difference ? nullptr : &slope.gradient, context).value;
  if (by_difference) {
    const double further =
        trial_at(scaled(width.values, std::exp(kDifferenceStep)), nullptr, context).value;
    slope.gradient = {(further - slope.at.value) / kDifferenceStep};
  }
  return slope;
}

std::vector<Vector> LeftOutError::scan(double ratio, Context& context) {
  const Layout& layout = smoother_.layout();
  std::vector<std::pair<double, Vector>> tried;
  // Among many columns, a narrower kernel reaches no other row.
  double multiple = layout.is_curve() ? extents_[0].range / extents_[0].deviation
                                      : std::max(1.0, std::sqrt(layout.columns()) / 2);
  for (double best = -kInfinity;; multiple /= ratio) {
    Vector widths;
    bool has_room = false;
    for (Index c = 0; c < layout.columns(); ++c) {
      // The weight of other levels falls far faster than a width does.
      const double width =
          extents_[c].deviation * (layout.is_numeric(c) ? multiple : std::sqrt(multiple));
      widths.push_back(std::max(width, limits_.lowest[c]));
      has_room |= width > (layout.is_numeric(c) ? extents_[c].gap / 2 : 2 * kNarrowest);
    }
    if (tried.empty())
      wider_ = left_out_fits(smoother_, sites_, judges_, scaled(widths, 2), context);
    Trial trial = trial_at(widths, nullptr, context);
    if (!tried.empty() && trial.trusted < kLeastTrusted) break;
    tried.emplace_back(trial.value, widths);
    wider_ = std::move(trial.fits);
    best = std::max(best, tried.back().first);
    // Passes over several columns cost too much to go on after a peak.
    const bool is_past = tried.back().first < best && (best > tried[0].first || tried.size() > 2);
    if (!has_room || (is_past && !layout.is_curve())) break;
  }
  std::vector<std::pair<double, Vector>> peaks;
  for (Index k = 0; k < length(tried); ++k) {
    const bool rose = k == 0 || tried[k].first > tried[k - 1].first;
    if (rose && (k + 1 == length(tried) || !(tried[k + 1].first > tried[k].first)))
      peaks.push_back(tried[k]);
  }
  std::sort(peaks.begin(), peaks.end(), std::greater<>());
  std::vector<Vector> widths;
  for (auto& peak : peaks) widths.push_back(std::move(peak.second));
  return widths;
}

Vector LeftOutError::best_from(const std::vector<Vector>& starts, double least_gain,
                               Context& context) {
  bandwidth::ClimbOptions options;
  options.tol = 1e-4, options.least_gain = least_gain, options.max_passes = 100;
  options.limits = limits_;
  bandwidth::Climb best;
  for (const Vector& start : starts) {
    wider_ = left_out_fits(smoother_, sites_, judges_, scaled(start, 2), context);
    bandwidth::Climb found =
        climb(*this, {bandwidth::Shape::kDiagonal, length(start), start}, options, context);
    if (best.history.empty() || found.value > best.value) best = std::move(found);
  }
  return best.history.back().values;
}

}  // namespace itl::regression::local
