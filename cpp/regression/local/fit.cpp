#include "regression/local/fit.hpp"

#include <cmath>
#include <optional>
#include <utility>

#include "regression/local/blend.hpp"
#include "regression/local/criterion.hpp"
#include "regression/local/noise.hpp"
#include "regression/local/offsets.hpp"
#include "regression/local/tuning.hpp"

namespace itl::regression::local {
namespace {

// Beyond these shares of a column's range, float64 tells no width from the next.
constexpr double kLeastWidth = 1e-17, kGreatestWidth = 1e8;
// In nats. A climb stops at gains that mean nothing, unless it is to find the textbook's optimum.
constexpr double kLeastGain = 0.2, kLeastPlainGain = 1e-4;
// The precision below which a search widens a fit. At 1 it chose too wide a kernel for sparse
// tails. The textbook's criterion widens no fit, short of its being lost in rounding.
constexpr double kSearchPrecision = 0.1, kPlainPrecision = 1e-8;
constexpr Index kMostStarts = 3;
// Across a curve and its margins, besides the sites.
constexpr double kLeastNodes = 256;
// A site with less weight than this is part of a gap.
constexpr double kLeastWeight = 1e-6;

Vector usable(Vector widths, const Rows& rows) {
  for (Index c = 0; c < length(widths); ++c) {
    widths[c] = std::clamp(widths[c], kLeastWidth * rows.extents[c].range,
                           kGreatestWidth * rows.extents[c].range);
  }
  return widths;
}

double margin_of(double width, const Extent& extent) { return std::min(width, extent.range) / 2; }

// Fits, and judges the rows by those fits. Returns whether their weights moved much.
template <class Judge>
bool refit(const Layout& layout, const Vector& widths, Noise& noise, Judge judge,
           Context& context) {
  const Sites sites = noise.sites();
  const Smoother smoother(layout, sites.places, sites.weights, sites.means, 1);
  const auto fits = left_out_fits(smoother, sites, first_indices(sites.count()), widths, context);
  return (noise.*judge)(sites, fits, widths, context) > kSettled;
}

// With several columns there is no running median, so the first fits have to shed the outliers.
bool screen(const Layout& layout, const Vector& widths, Noise& noise, Context& context) {
  Index round = 0;
  while (round < kMostRounds && refit(layout, widths, noise, &Noise::screen, context)) ++round;
  return round > 0;
}

Vector robust_widths(const Rows& rows, const Layout& layout, Noise& noise, Context& context) {
  const auto search = [&](auto use) {
    const Sites sites = noise.sites();
    LeftOutError error(layout, sites, rows.extents, kSearchPrecision);
    return use(error);
  };
  const auto scan = [&](LeftOutError& error) { return error.scan(2, context).front(); };
  Vector widths = search(scan);
  // Outliers make the first widths too wide, and a sharper fit shows more of them.
  for (Index round = 0; !layout.is_curve() && round < kMostRounds; ++round) {
    if (!screen(layout, widths, noise, context)) break;
    widths = search(scan);
  }
  // Rows that a wide fit wrongly took for outliers come back as it narrows.
  for (Index round = 0; round < kMostRounds; ++round) {
    widths =
        search([&](LeftOutError& error) { return error.best_from({widths}, kLeastGain, context); });
    if (!refit(layout, widths, noise, &Noise::update, context)) break;
  }
  return widths;
}

Vector plain_widths(const Rows& rows, const Layout& layout, const Sites& sites, Context& context) {
  LeftOutError error(layout, sites, rows.extents, kPlainPrecision);
  std::vector<Vector> starts = error.scan(std::sqrt(2), context);
  starts.resize(std::min(length(starts), kMostStarts));
  return error.best_from(starts, kLeastPlainGain, context);
}

// The sites among further ones without weight, so that straight lines between them follow a curve.
// `sources` receives the site that is at or before each.
Sites with_nodes(const Sites& sites, double margin, double width, std::vector<Index>& sources) {
  const Index n = sites.count();
  const double* x = sites.places.col(0);
  const double longest = (x[n - 1] - x[0] + 2 * margin) / kLeastNodes;
  Vector nodes;
  Sites all;
  const auto add = [&](double place, Index s, bool real) {
    nodes.push_back(place), sources.push_back(s);
    all.weights.push_back(real ? sites.weights[s] : 0), all.means.push_back(sites.means[s]);
    all.scatters.push_back(real ? sites.scatters[s] : 0),
        all.singles.push_back(real ? sites.singles[s] : 0);
  };
  const auto fill = [&](double from, double to, Index s) {
    const double parts =
        std::ceil(std::max((to - from) / longest, std::min((to - from) * 2 / width, 4.0)));
    for (Index k = 1; k < parts; ++k) add(from + (to - from) * (k / parts), s, false);
  };
  add(x[0] - margin, 0, false), fill(x[0] - margin, x[0], 0);
  for (Index s = 0; s < n; ++s)
    add(x[s], s, true), fill(x[s], s + 1 < n ? x[s + 1] : x[s] + margin, s);
  add(x[n - 1] + margin, n - 1, false);
  all.places = column_of(nodes);
  return all;
}

// A line would carry the slope at the edge of a gap far into it. So beyond a width from the rows on
// both sides the curve runs straight across, and its error grows to the targets' deviation.
void bridge_gaps(const Sites& nodes, Blend& blend) {
  const double spread = nodes.deviation();
  const double* x = nodes.places.col(0);
  Vector &values = blend.curve.values, &errors = blend.curve.errors;
  for (Index right = 0, left = -1; right < nodes.count(); ++right) {
    if (nodes.weights[right] < kLeastWeight) continue;
    Index from = std::exchange(left, right), to = right;
    if (from < 0) continue;
    const double begin = x[from] + blend.widths[from], end = x[to] - blend.widths[to];
    while (from + 1 < to && x[from + 1] <= begin) ++from;
    while (from + 1 < to && x[to - 1] >= end) --to;
    for (Index i = from + 1; i < to; ++i) {
      const double share = (x[i] - x[from]) / (x[to] - x[from]);
      const double widths_in =
          std::min((x[i] - x[from]) / blend.widths[from], (x[to] - x[i]) / blend.widths[to]);
      values[i] = values[from] + share * (values[to] - values[from]);
      errors[i] = std::hypot(errors[from] + share * (errors[to] - errors[from]),
                             spread * std::tanh(widths_in / 4));
    }
  }
}

// How many sites in a row have lost most of their weight, from the first on and from the last.
std::pair<Index, Index> lost_at_ends(const Sites& sites) {
  const auto is_kept = [](double weight) { return weight > 0.5; };
  const Vector& w = sites.weights;
  return {std::find_if(w.begin(), w.end(), is_kept) - w.begin(),
          std::find_if(w.rbegin(), w.rend(), is_kept) - w.rbegin()};
}

void fit_curve(const Rows& rows, const Layout& layout, Noise& noise, Fit& found, Context& context) {
  const Extent& extent = rows.extents[0];
  // A coarse ladder finds the noise and the outliers, and a fine one the curve.
  Sites sites = noise.sites();
  Blend rough;
  // The medians lag behind a steep end and cut off a long tail, whose rows come back by degrees.
  for (Index round = 0; round < kMostRounds; ++round) {
    rough = blend_of(layout, sites, extent, 2, 0, {}, 1, context);
    const double moved = noise.update(sites, rough.left_out, {rough.best_width}, context);
    const auto before = lost_at_ends(sites);
    sites = noise.sites();
    const auto now = lost_at_ends(sites);
    if (moved <= kSettled && !(0 < now.first && now.first < before.first) &&
        !(0 < now.second && now.second < before.second))
      break;
  }
  found.widths = LeftOutError(layout, sites, rows.extents, kSearchPrecision)
                     .best_from({{rough.best_width}}, kLeastGain, context);

  std::vector<Index> sources;
  const Sites nodes = with_nodes(sites, margin_of(kInfinity, extent), found.widths[0], sources);
  Vector variances;
  for (const Index s : sources) variances.push_back(noise.variances()[s]);
  // In skewed noise, such as rare events, two large values meet by chance and look like a peak.
  const double caution = 1 + noise.skew() * noise.skew();
  Blend blend = blend_of(layout, nodes, extent, std::sqrt(2), rough.narrowest / 3, variances,
                         caution, context);
  bridge_gaps(nodes, blend);
  const double* x = nodes.places.col(0);
  found.curve = {Vector(x, x + nodes.count()), std::move(blend.curve)};
  for (const Index end : {Index{0}, sites.count() - 1}) {
    const Index node = std::lower_bound(x, x + nodes.count(), sites.places(end, 0)) - x;
    found.margins.push_back(margin_of(blend.widths[node], extent));
  }
}

void fit_widths(const Rows& rows, const Layout& layout, const Options& options, Noise& noise,
                Fit& found, Context& context) {
  if (options.widths.empty() && options.robust) {
    found.widths = robust_widths(rows, layout, noise, context);
  } else {
    found.widths = options.widths.empty() ? plain_widths(rows, layout, noise.sites(), context)
                                          : usable(options.widths, rows);
    if (options.robust && !layout.is_curve()) screen(layout, found.widths, noise, context);
    Index round = 0;
    while (refit(layout, found.widths, noise, &Noise::update, context) && round < kMostRounds)
      ++round;
  }
  for (Index k = 0, d = layout.columns(); k < 2 * d; ++k) {
    found.margins.push_back(margin_of(found.widths[k % d], rows.extents[k % d]));
  }
}

}  // namespace

Fit fit(const MatrixView& table, const double* targets, const double* weights, const Layout& layout,
        const Options& options, Context& context) {
  const Rows rows = rows_of(table, targets, weights, layout, options.adaptive, context);
  Noise noise(rows, layout, options.robust);
  if (options.robust && layout.is_curve()) noise.screen_by_medians(context);
  Fit found;
  if (options.adaptive) {
    fit_curve(rows, layout, noise, found, context);
  } else {
    fit_widths(rows, layout, options, noise, found, context);
  }

  Sites sites = noise.sites();
  found.centre = rows.centre, found.unit = rows.unit;
  found.noise = noise.deviation(), found.spread = sites.deviation();
  if (!options.adaptive) {
    Vector variances = sites.variances_of_sums(noise.cautious_variances());
    Vector offsets = options.robust ? level_offsets(layout, sites, found.widths,
                                                    found.noise * found.noise, context)
                                    : Vector(layout.axes(), 0.0);
    sites.means = plus(std::move(sites.means), offsets_at(sites.places, offsets), -1);
    Biases biases = biases_of(layout, sites, found.widths, context);
    found.model = {std::move(sites.places), std::move(sites.weights), std::move(sites.means),
                   std::move(variances),    std::move(biases),        std::move(offsets)};
  }
  found.kept.assign(table.rows, 1.0);
  for (Index i = 0; options.robust && i < rows.count(); ++i) {
    for (Index k = rows.sorted.starts[i]; k < rows.sorted.starts[i + 1]; ++k)
      found.kept[rows.sorted.order[k]] = noise.kept()[i];
  }
  return found;
}

Predictions predict(const Model& model, const Layout& layout, const Vector& widths,
                    const MatrixView& table, bool with_errors, double spread, Context& context) {
  const Smoother smoother(layout, model.places, model.weights, model.means, 1);
  std::optional<engine::Engine> noise;
  if (with_errors) noise.emplace(model.places, column_of(model.variances), true);
  // In batches, which bound the memory for the sums.
  const Index slopes = length(layout.slopes());
  const Index batch =
      std::max<Index>(1024, (1 << 24) / (layout.axes() + (slopes + 2) * (slopes + 2)));
  Predictions all;
  for (Index first = 0; first < table.rows; first += batch) {
    MatrixView part = table;
    part.data += first * table.row_stride, part.rows = std::min(batch, table.rows - first);
    const Columns queries = layout.places_of(part);
    const Predictions found =
        widened_fits(smoother, queries, widths, noise ? &*noise : nullptr, context);
    const Vector values = plus(offsets_at(queries, model.offsets), found.values);
    all.values.insert(all.values.end(), values.begin(), values.end());
    if (!with_errors) continue;
    const Vector biases =
        squared_biases(smoother, model.biases, queries, found.values, widths, context);
    for (Index i = 0; i < part.rows; ++i)
      all.errors.push_back(
          std::hypot(found.errors[i], std::sqrt(biases[i]), spread * found.blind[i]));
  }
  return all;
}

void interpolate(const double* nodes, const double* values, Index count, const MatrixView& queries,
                 double* out, Context& context) {
  // Searches without branches, several at a time, so that their cache misses overlap.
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
        const Index a = below[k], b = std::min(a + 1, count - 1);
        const double share =
            x[k] > nodes[a] && b > a ? (x[k] - nodes[a]) / (nodes[b] - nodes[a]) : 0;
        out[first + k] = values[a] + share * (values[b] - values[a]);
      }
    }
  });
}

}  // namespace itl::regression::local
