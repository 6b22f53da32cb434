#include "regression/local/noise.hpp"

#include <cmath>

#include "infra/sampling.hpp"
#include "infra/simd.hpp"
#include "regression/local/tuning.hpp"
#include "stats/quantile.hpp"

namespace itl::regression::local {
namespace {

// The median of z², and the mean of log(1 + z²), for a standard normal z.
constexpr double kMedianSquare = 0.455, kMeanLogOnePlusSquare = 0.533;
// In the targets' robust deviations. Smaller residuals are the sums' error.
constexpr double kLeastNoise = 1e-7;

// The multiple c. It grows by up to a half as the share of rows in doubt falls from 6% to none,
// since those that are left are then more likely the curve's own peaks.
constexpr double kMultiple = 3, kLeniency = 0.5, kContaminated = 0.06;
constexpr double kStrictMultiple = 2.5;
// In deviations of the noise. A row nearer than this keeps over 95% of its weight.
constexpr double kDoubtfulFrom = 2;
// On the long side of skewed noise, c grows by the exponential of the skewness, up to this.
constexpr double kMostSkew = 1.5;
// A local variance's kernel is at most a rule of thumb wide, or this for levels: the noise may vary
// where the mean does not.
constexpr double kNoiseLevelWidth = 0.4;
// It is found again from the rows that it keeps, until the mean square change in those is small.
constexpr Index kMostRegrowths = 3;
constexpr double kLeastRegrowth = 1e-3;
// Below this precision the other rows say little of a place, and a row there may be as far off as
// this share of the targets' variance allows.
constexpr double kLeastSupport = 0.1, kUnknownShare = 0.5;
// Fewer rows of a level cannot vouch for each other.
constexpr Index kLeastLevelRows = 4;
// The fewest rows on each side of a running median.
constexpr Index kMedianReach = 3;

template <class Function>
void transform_lanes(Vector& values, Function function) {
  for (Index i = 0, n = length(values); i < n; i += simd::kLanes) {
    simd::store_first(&values[i], function(simd::load_first(&values[i], n - i)), n - i);
  }
}

Vector at_least(Vector values, double least) {
  for (double& value : values) value = std::max(value, least);
  return values;
}

// At each site, the median of the kept targets around it. Where there are none, it is its own.
std::vector<LeftOut> running_medians(const Rows& rows, const Vector& kept, Index rows_aside) {
  const Index n = rows.places.rows();
  Vector middles(n), near;
  std::vector<char> is_kept(n);
  for (Index s = 0; s < n; ++s) {
    near.clear();
    for (Index i = rows.starts[s]; i < rows.starts[s + 1]; ++i) {
      if (kept[i] > 0.5) near.push_back(rows.targets[i]);
    }
    is_kept[s] = !near.empty();
    if (near.empty())
      near.assign(&rows.targets[rows.starts[s]], rows.targets.data() + rows.starts[s + 1]);
    middles[s] = stats::order_statistic(near.data(), length(near), length(near) / 2);
  }
  std::vector<LeftOut> fits(n);
  for (Index s = 0; s < n; ++s) {
    const Index own = rows.starts[s + 1] - rows.starts[s], reach = rows_aside / own;
    near.clear();
    for (Index k = std::max<Index>(s - reach, 0); k <= std::min(s + reach, n - 1); ++k) {
      if (is_kept[k] && (k != s || own > 1)) near.push_back(middles[k]);
    }
    if (near.empty()) near.push_back(middles[s]);
    std::sort(near.begin(), near.end());
    fits[s].fit = (near[near.size() / 2] + near[(near.size() - 1) / 2]) / 2;
  }
  return fits;
}

}  // namespace

Noise::Noise(const Rows& rows, const Layout& layout, bool robust)
    : rows_(rows),
      layout_(layout.without_slopes()),
      with_slopes_(layout),
      robust_(robust),
      kept_(rows.count(), 1.0) {
  for (const double single : rows.singles) voices_.push_back(say_of(single));
  if (!robust) return;
  const Vector says = product(voices_, rows.weights);
  const bool all = rows.count() <= kSampledRows;
  sample_ = all ? first_indices(rows.count()) : even_picks(says, kSampledRows);
  std::stable_sort(sample_.begin(), sample_.end(),
                   [&](Index a, Index b) { return rows.targets[a] < rows.targets[b]; });
  for (const Index i : sample_) says_.push_back(all ? says[i] : 1);
  // Where most targets are equal, as in counts or spending, the others are not thereby outliers.
  // So one value has at most a third of the say of all the others.
  const auto target = [&](Index k) { return rows.targets[sample_[k]]; };
  const double all_says = total(says_);
  for (Index begin = 0, end = 0; begin < length(sample_); begin = end) {
    double say = 0;
    for (; end < length(sample_) && target(end) == target(begin); ++end) say += says_[end];
    const double cut = std::min(1.0, (all_says - say) / (3 * say));
    for (Index k = begin; cut > 0 && k < end; ++k) says_[k] *= cut;
    if (begin == 0) continue;
    const double gap = target(begin) - target(begin - 1);
    step_ = step_ > 0 ? std::min(step_, gap) : gap;
  }
}

// A residual also holds the fit's own error, whose variance is `pull` times the noise's.
Vector Noise::residuals_of(const Sites& sites, const std::vector<LeftOut>& fits) const {
  Vector residuals(rows_.count());
  for (Index s = 0; s < sites.count(); ++s) {
    const double factor = 1 / std::sqrt(1 + std::max(fits[s].pull, 0.0));
    for (Index i = rows_.starts[s]; i < rows_.starts[s + 1]; ++i) {
      residuals[i] = factor * fits[s].residual(rows_.targets[i], sites.means[s]);
    }
  }
  return residuals;
}

// Over the sampled rows that have some weight left.
template <class Value>
double Noise::median_of_kept(Value value_of) const {
  Vector values, says;
  for (Index k = 0; k < length(sample_); ++k) {
    if (kept_[sample_[k]] > 0) values.push_back(value_of(sample_[k])), says.push_back(says_[k]);
  }
  return values.empty() ? 0 : stats::median(std::move(values), says, stats::Side::kUpper);
}

double Noise::overall_variance(const Vector& residuals) const {
  const double median = median_of_kept([&](Index i) { return residuals[i] * residuals[i]; });
  return std::max({median / kMedianSquare, step_ * step_, kLeastNoise * kLeastNoise});
}

// Of two middle values, the nearer to 0. It is 0 for a level with too few rows.
double Noise::median_in(Index level, const Vector& values) const {
  Vector own, says;
  for (const Index s : rows_.levels[level]) {
    for (Index i = rows_.starts[s]; i < rows_.starts[s + 1]; ++i) {
      own.push_back(values[i]), says.push_back(rows_.weights[i] * voices_[i]);
    }
  }
  if (length(own) < kLeastLevelRows || !(total(says) > 0)) return 0;
  return std::min(std::max(0.0, stats::median(own, says, stats::Side::kLower)),
                  stats::median(own, says, stats::Side::kUpper));
}

// Rows that share their level's offset are no outliers. So a residual is forgiven as much as the
// fits miss the whole level by, or as its own fit may have borrowed from the other levels.
Vector Noise::excused(Vector residuals, double overall, const std::vector<LeftOut>& fits) const {
  for (Index level = 0; level < length(rows_.levels); ++level) {
    const double offset = median_in(level, rows_.targets);  // Their overall median is 0.
    double miss = median_in(level, residuals);
    if (std::abs(miss) < kStrictMultiple * std::sqrt(overall)) miss = 0;
    for (const Index s : rows_.levels[level]) {
      const auto [low, high] = std::minmax({0.0, miss, offset * (1 - trust(fits[s].support))});
      for (Index i = rows_.starts[s]; i < rows_.starts[s + 1]; ++i) {
        residuals[i] -= std::clamp(residuals[i], low, high);
      }
    }
  }
  return residuals;
}

// Each without one of the site's own observations, so that an outlier cannot excuse itself.
Vector Noise::local_means(const Vector& values, const Vector& kept, Vector widths,
                          Context& context) const {
  const double share = std::pow(rows_.count(), -1.0 / (4 + layout_.columns()));
  for (Index c = 0; c < length(widths); ++c) {
    widths[c] = std::min(
        widths[c], layout_.is_numeric(c) ? share * rows_.extents[c].deviation : kNoiseLevelWidth);
  }
  const Sites sites = rows_.sites(values, product(kept, voices_));
  const Smoother smoother(layout_, sites.places, sites.weights, sites.means, kNoiseRows);
  Vector means;
  for (const LeftOut& mean :
       left_out_fits(smoother, sites, first_indices(sites.count()), widths, context)) {
    means.push_back(std::max(mean.fit, 0.0));
  }
  return means;
}

// From a mean of logarithms, which a few outliers barely move and a noisy region moves far.
Vector Noise::rough_variances(const Vector& residuals, double overall, const Vector& widths,
                              Context& context) const {
  Vector logs = residuals;
  transform_lanes(logs, [unit = 1 / overall](simd::Vec r) { return simd::log(1 + r * r * unit); });
  Vector variances = local_means(logs, Vector(rows_.count(), 1.0), widths, context);
  // Many outliers raise the mean everywhere, which makes no region a noisy one.
  Vector means = variances;
  const double usual =
      std::max(kMeanLogOnePlusSquare,
               stats::order_statistic(means.data(), length(means), length(means) / 2));
  transform_lanes(variances, [=](simd::Vec mean) {
    return overall * simd::exp(simd::max(mean - usual, simd::Vec{}));
  });
  return variances;
}

// At a jump or a steep end a residual is mostly the fit's own miss, so the bend there is allowed
// for. It is found only where a row is in doubt.
Vector Noise::with_bends(Vector variances, const Vector& residuals, const Sites& sites,
                         const Vector& widths, Context& context) const {
  std::vector<Index> doubtful;
  for (Index s = 0; s < sites.count(); ++s) {
    const double limit = kDoubtfulFrom * kDoubtfulFrom * variances[s];
    if (std::any_of(residuals.begin() + rows_.starts[s], residuals.begin() + rows_.starts[s + 1],
                    [=](double r) { return r * r > limit; }))
      doubtful.push_back(s);
  }
  const Smoother smoother(with_slopes_, sites.places, sites.weights, sites.means, 1);
  const Vector bends = squared_bends(smoother, doubtful, widths, context);
  for (Index k = 0; k < length(doubtful); ++k) variances[doubtful[k]] += bends[k];
  return variances;
}

// The skewness of the rows that are kept, less two of its standard errors and a tenth.
double Noise::evident_skew(const Vector& residuals, const Vector& kept,
                           const Vector& variances) const {
  double weight = 0, squared_weight = 0, first = 0, second = 0, third = 0;
  for (Index s = 0; s < length(variances); ++s) {
    const double unit = 1 / std::sqrt(variances[s]);
    for (Index i = rows_.starts[s]; i < rows_.starts[s + 1]; ++i) {
      const double z = residuals[i] * unit, w = rows_.weights[i] * voices_[i] * kept[i], wz = w * z;
      weight += w, squared_weight += w * rows_.singles[i] * voices_[i];
      first += wz, second += wz * z, third += wz * z * z;
    }
  }
  const double mean = first / weight, variance = second / weight - mean * mean;
  if (!(variance > 1e-12)) return 0;
  const double skew =
      (third / weight - mean * (3 * variance + mean * mean)) / std::pow(variance, 1.5);
  const double evident = std::abs(skew) - 2 * std::sqrt(6 * squared_weight) / weight - 0.1;
  return std::copysign(std::clamp(evident, 0.0, kMostSkew), skew);
}

// `below` and `above` are the multiple c for negative and positive residuals.
Vector Noise::correntropies(const Vector& residuals, const Vector& variances, double below,
                            double above) const {
  Vector kept(rows_.count());
  for (Index s = 0; s < length(variances); ++s) {
    const double unit = 1 / std::sqrt(variances[s]);
    for (Index i = rows_.starts[s]; i < rows_.starts[s + 1]; ++i) kept[i] = residuals[i] * unit;
  }
  transform_lanes(kept, [=](simd::Vec z) {
    z *= z < 0 ? simd::broadcast(1 / below) : simd::broadcast(1 / above);
    // Beyond twice the kernel's width it is 1e-14, and must be 0 to silence any target.
    const simd::Vec square = simd::min(z * z, simd::broadcast(4));
    return square < 4 ? simd::exp(square * square * square / -2) : simd::Vec{};
  });
  return kept;
}

double Noise::change_between(const Vector& before, const Vector& after) const {
  double moved = 0;
  for (Index i = 0; i < rows_.count(); ++i) {
    moved += rows_.weights[i] * voices_[i] * (after[i] - before[i]) * (after[i] - before[i]);
  }
  return moved / dot(voices_, rows_.weights);
}

double Noise::keep(Vector kept) {
  const double moved = change_between(kept_, kept);
  kept_ = std::move(kept);
  return moved;
}

double Noise::screen(const Sites& sites, const std::vector<LeftOut>& fits, const Vector& widths,
                     Context& context) {
  Vector residuals = residuals_of(sites, fits);
  // Outliers on one side shift the whole fit.
  const double shift = median_of_kept([&](Index i) { return residuals[i]; });
  for (double& residual : residuals) residual -= shift;
  const double overall = overall_variance(residuals);
  residuals = excused(std::move(residuals), overall, fits);
  const Vector rough = rough_variances(residuals, overall, widths, context);
  return keep(correntropies(residuals, rough, kStrictMultiple, kStrictMultiple));
}

double Noise::update(const Sites& sites, const std::vector<LeftOut>& fits, const Vector& widths,
                     Context& context) {
  Vector residuals = residuals_of(sites, fits);
  const double overall = robust_ ? overall_variance(residuals) : 0;
  if (robust_) residuals = excused(std::move(residuals), overall, fits);
  const Vector squares = product(residuals, residuals);
  Vector kept = robust_
                    ? correntropies(residuals, rough_variances(residuals, overall, widths, context),
                                    kMultiple, kMultiple)
                    : kept_;
  variances_ = local_means(squares, kept, widths, context);
  // The rough variance of a very noisy region is too small, and so is that of the rows it keeps.
  for (Index round = 0; robust_ && round < kMostRegrowths; ++round) {
    Vector next = correntropies(residuals, at_least(variances_, overall), kMultiple, kMultiple);
    if (change_between(kept, next) < kLeastRegrowth) break;
    kept = std::move(next);
    variances_ = local_means(squares, kept, widths, context);
  }
  const Vector says = product(voices_, rows_.weights);
  const double weight = dot(kept, says);
  deviation_ = std::sqrt(dot(product(kept, says), squares) / weight);
  inflations_.resize(sites.count());
  for (Index s = 0; s < sites.count(); ++s) {
    inflations_[s] = 1 + std::max(fits[s].pull, 0.0) / std::max(sites.singles[s], 1.0);
  }
  if (!robust_) return 0;

  Vector allowed = at_least(variances_, overall);
  for (Index s = 0; s < sites.count(); ++s) {
    allowed[s] += kUnknownShare * (1 - trust(fits[s].support / kLeastSupport));
  }
  const double in_doubt = 1 - weight / total(says);
  const double multiple = kMultiple * (1 + kLeniency * std::max(0.0, 1 - in_doubt / kContaminated));
  skew_ = evident_skew(residuals, kept, allowed);
  allowed = with_bends(std::move(allowed), residuals, sites, widths, context);
  return keep(correntropies(residuals, allowed, multiple * std::exp(std::max(-skew_, 0.0)),
                            multiple * std::exp(std::max(skew_, 0.0))));
}

void Noise::screen_by_medians(Context& context) {
  const auto screen_at = [&](Index reach) {
    return screen(sites(), running_medians(rows_, kept_, reach), {kInfinity}, context);
  };
  screen_at(kMedianReach);
  // A median fails where half of its rows are outliers by chance, which becomes less likely by
  // about this factor with each further row on both sides. A long column has many such chances.
  const double rate = std::clamp(1 - total(kept_) / rows_.count(), 1e-3, 0.2);
  const double factor = 4 * rate * (1 - rate);
  const auto reach = static_cast<Index>(1.7 * std::log(rows_.count() / 10.0) / -std::log(factor));
  for (Index round = 0; reach > kMedianReach && round < kMostRounds; ++round) {
    if (screen_at(reach) <= kSettled) break;
  }
}

}  // namespace itl::regression::local
