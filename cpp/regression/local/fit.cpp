#include "regression/local/fit.hpp"

#include <cmath>

#include "regression/interpolation.hpp"
#include "regression/local/criterion.hpp"
#include "regression/noise/intervals.hpp"
#include "regression/posterior.hpp"

namespace itl::regression::local {
namespace {

constexpr double kLeastShare = 1e-3;  // A member that is below this everywhere is dropped.
constexpr Index kEvenNodes = 256;     // Across a curve and its margins, besides the sites.

double loss_of(const Sites& sites, const Rung& rung) {
  double loss = 0;
  for (Index s = 0; s < sites.count(); ++s)
    loss += sites.loss(s, rung.values[s], rung.leverages[s]);
  return loss;
}

double standard_error(const Estimate& found, const Average& at, Index i, double deviation) {
  return std::sqrt(found.inflation * deviation * deviation * at.variances[i] +
                   at.squared_biases[i]);
}

// Half of the members' mean width, as a share of the range, in this row of the shares.
double margin_of(const Model& model, Index row, Index column) {
  const std::vector<Member> members = members_of(model.ladders);
  double sum = 0;
  for (Index k = 0; k < length(members); ++k) {
    const Vector& widths = model.ladders[members[k].ladder].widths[members[k].rung];
    const double range = model.scales[members[k].ladder].ranges[column];
    sum += model.shares(row, k) * (widths.empty() ? 1 : std::min(widths[column] / range, 1.0));
  }
  return sum * model.scales[0].ranges[column] / 2;
}

// The mean of the logarithms of one column's widths, weighted by their leave-one-out likelihood.
double best_single_width(const Estimate& found) {
  const Ladder& ladder = found.model.ladders[0];
  const double n = found.sites.observations();
  Vector likelihoods, logs{std::log(kWidest * found.model.scales[0].ranges[0])};
  for (Index k = 0; k < ladder.size(); ++k) {
    const double loss = loss_of(found.sites, found.fits.rungs[0][k]) + n * kLeastVariance;
    likelihoods.push_back(-n / 2 / found.inflation * std::log(loss));
    if (k > 0) logs.push_back(std::log(ladder.widths[k][0]));
  }
  return std::exp(dot(logs, posterior_of(std::move(likelihoods))));
}

Columns held_out_of(const Estimate& found, const Vector& deviations) {
  const Index count = found.sites.count(), columns = found.layout.columns();
  Columns covariates(count, columns + 1);
  for (Index c = 0; c < columns; ++c)
    std::copy_n(found.rows.table.col(c), count, covariates.col(c));
  std::copy_n(found.left_out.values.data(), count, covariates.col(columns));
  Vector errors(count);
  for (Index s = 0; s < count; ++s)
    errors[s] = standard_error(found, found.left_out, s, deviations[s]);
  // The widths were chosen on these residuals, at a degree of freedom each.
  const Vector residuals = scaled(found.residuals, 1 + columns / found.sites.observations());
  return noise::held_out_sample(found.targets,
                                {residuals, {covariates.view(), {}}, errors, &found.rows.sites},
                                found.noise.sound);
}

Model model_of(const Estimate& found, double mean_square) {
  Model model = found.model;
  model.weights = found.sites.weights, model.means = found.sites.means;
  for (Index l = 0; l < length(model.ladders); ++l) {
    const std::vector<Rung>& rungs = found.fits.rungs[l];
    for (const Rung& rung : rungs) {
      const double loss = loss_of(found.sites, rung.values.empty() ? rungs[0] : rung);
      model.ladders[l].squared_biases.push_back(
          std::max(loss / found.sites.observations() - mean_square, 0.0));
    }
  }
  for (Index k = 0; k < model.shares.cols(); ++k) {
    if (largest_share(model.shares, k) < kLeastShare)
      std::fill_n(model.shares.col(k), model.shares.rows(), 0.0);
  }
  return model;
}

Curve curve_of(const Estimate& found, Model model, const Vector& margins, const Vector& deviations,
               Context& context) {
  const Vector x(found.rows.table.col(0), found.rows.table.col(0) + found.sites.count());
  const double first = x.front() - margins[0], span = x.back() + margins[1] - first;
  Curve curve{x, {}, {}};
  for (Index k = 0; k <= kEvenNodes; ++k) curve.nodes.push_back(first + span * k / kEvenNodes);
  std::inplace_merge(curve.nodes.begin(), curve.nodes.begin() + length(x), curve.nodes.end());
  const Index count = length(curve.nodes);
  std::vector<Between> places;
  for (const double node : curve.nodes) places.emplace_back(x, node);
  Columns shares(count, model.shares.cols());
  for (Index k = 0; k < shares.cols(); ++k) {
    for (Index i = 0; i < count; ++i) shares(i, k) = places[i].of(model.shares.col(k));
  }
  model.shares = std::move(shares);
  const Average at = predict(model, found.layout, column_of(curve.nodes), context);

  // A local line would carry its slope far into a gap, so the curve runs straight between sites.
  // It passes through the rows of an isolated site, and goes on from there beyond the ends.
  Vector at_sites(x.size()), shifts(x.size());
  for (Index i = 0; i < count; ++i) {
    const Index s = places[i].below;
    if (curve.nodes[i] != x[s]) continue;
    const double own = found.isolation[s] * found.sites.weights[s];
    shifts[s] = own / (own + 1 - found.isolation[s]) * (found.sites.means[s] - at.values[i]);
    at_sites[s] = at.values[i] + shifts[s];
  }
  for (Index i = 0; i < count; ++i) {
    const bool is_inside = x.front() < curve.nodes[i] && curve.nodes[i] < x.back();
    curve.values.push_back(is_inside ? places[i].of(at_sites)
                                     : at.values[i] + places[i].of(shifts));
    const double error = standard_error(found, at, i, places[i].of(deviations));
    curve.errors.push_back(std::hypot(error, curve.values[i] - at.values[i]));
  }
  return curve;
}

}  // namespace

Fit fit(const MatrixView& table, const double* targets, const double* weights, const Layout& layout,
        const Options& options, Context& context) {
  const Rows rows = rows_of(table, targets, weights, options.stacked && layout.is_curve(), context);
  const Estimate found = estimate(rows, layout, options, context);
  const Vector counts = product(rows.capped, found.kept), deviations = found.deviations();
  const double mean_square = dot(product(counts, found.residuals), found.residuals) / total(counts);

  Fit fit;
  fit.centre = rows.centre, fit.unit = rows.unit;
  fit.noise = std::sqrt(mean_square), fit.spread = found.spread();
  fit.held_out = held_out_of(found, deviations);
  for (const Index row : {Index{0}, found.model.shares.rows() - 1}) {
    for (Index c = 0; c < layout.columns(); ++c)
      fit.margins.push_back(margin_of(found.model, row, c));
  }
  if (found.has_local_shares()) {
    fit.widths = {best_single_width(found)};
    fit.curve = curve_of(found, model_of(found, mean_square), fit.margins, deviations, context);
  } else {
    fit.widths = found.model.ladders[0].widths.back();
    fit.model = model_of(found, mean_square);
  }
  fit.kept.assign(table.rows, 1.0);
  for (Index i = 0; i < rows.count(); ++i) {
    for (Index k = rows.merged.starts[i]; k < rows.merged.starts[i + 1]; ++k)
      fit.kept[rows.merged.order[k]] = found.kept[i];
  }
  return fit;
}

}  // namespace itl::regression::local
