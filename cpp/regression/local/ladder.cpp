#include "regression/local/ladder.hpp"

#include <cmath>

namespace itl::regression::local {
namespace {

// The needed precision: in a stack; and for a single fit and rung 0.
constexpr double kStackRows = 4, kTextbookRows = 1;

// Puts the fits in `some` at these positions of `all`.
void place(const Rung& some, const std::vector<Index>& positions, Rung& all) {
  for (Index k = 0; k < length(positions); ++k) {
    const Index i = positions[k];
    all.values[i] = some.values[k];
    all.fallbacks[i] = some.fallbacks[k], all.inherited[i] = some.inherited[k];
    for (Index a = 0; a < all.slopes.cols(); ++a) all.slopes(i, a) = some.slopes(k, a);
  }
}

Vector roughness_of(const Smoother& smoother, const Moments& moments, const Rung& rung,
                    const Rung& wider) {
  const Layout& layout = smoother.layout();
  const Vector spans = smoother.spans(moments.widths);
  Vector found(rung.values.size());
  for (Index i = 0; i < length(found); ++i) {
    const double step = rung.values[i] - wider.values[i];
    found[i] = step * step;
    if (!wider.roughness.empty()) found[i] += rung.fallbacks[i] * wider.roughness[i];
  }
  for (Index a = 0; a < rung.slopes.cols(); ++a) {
    const double span = spans[layout.column_of(layout.slopes()[a])];
    for (Index i = 0; i < length(found); ++i) {
      const double turn = span * (rung.slopes(i, a) - wider.slopes(i, a));
      found[i] += turn * turn;
    }
  }
  return found;
}

// The root of Σ k² / Σ k at the centre of normal columns. That ratio alone would allow nothing for
// the bias that the members share.
double variance_ratio_of(const Smoother& smoother, const Vector& widths) {
  double ratio = 1;
  for (Index c = 0; c < length(widths); ++c) {
    const double reach = smoother.scale().deviations[c] / widths[c];
    if (smoother.layout().is_numeric(c)) ratio *= (1 + reach * reach) / (1 + 2 * reach * reach);
  }
  return std::pow(ratio, 0.25);
}

}  // namespace

Rung fit_rung(const Smoother& smoother, const Ladder& ladder, Index k, const Queries& queries,
              const Rung* wider, Context& context) {
  const Moments moments = smoother.moments(queries, ladder.widths[k], context);
  const Index count = queries.places.rows();
  const Vector zeros(count, 0.0);
  Rung plain{smoother.solve(moments, nullptr, context), zeros, zeros};
  const double needed = k > 0 && ladder.is_stacked ? kStackRows : kTextbookRows;
  Vector strengths(count);
  std::vector<Index> open;
  for (Index i = 0; i < count; ++i) {
    const double ratio = std::min(1 / (plain.leverages[i] * needed), 1.0);
    strengths[i] = 1 - ratio * ratio * (3 - 2 * ratio);
    if (strengths[i] > 0) open.push_back(i);
  }
  // A single fit keeps the ratio 1, and the excess stands for its bias. In a stack, the members'
  // disagreement does.
  if (ladder.is_stacked) plain.variance_ratio = variance_ratio_of(smoother, ladder.widths[k]);
  if (!wider && open.empty()) return plain;
  if (k == 0) {
    plain.values = zeros, plain.slopes = Columns(count, plain.slopes.cols(), 0.0);
  } else if (!wider) {
    place(fit_rung(smoother, ladder, k - 1, queries.subset(open), nullptr, context), open, plain);
  }
  const Rung& before = wider ? *wider : plain;

  const Prior prior{before, strengths, smoother.spans(moments.widths)};
  Rung rung{open.empty() ? Planes(plain) : smoother.solve(moments, &prior, context), zeros, zeros};
  rung.variance_ratio = plain.variance_ratio;
  const double bias =
      ladder.squared_biases.empty() ? 0 : ladder.squared_biases[std::max<Index>(k - 1, 0)];
  for (const Index i : open) {
    rung.fallbacks[i] = kValuePrior * strengths[i] * rung.leverages[i];
    rung.inherited[i] =
        rung.fallbacks[i] * ((1 - before.fallbacks[i]) * bias + before.inherited[i]);
  }
  if (wider) rung.roughness = roughness_of(smoother, moments, rung, *wider);
  return rung;
}

std::vector<Rung> fit_rungs(const Smoother& smoother, const Ladder& ladder,
                            const std::vector<bool>& wanted, const Queries& queries,
                            Context& context) {
  std::vector<Rung> rungs(ladder.size());
  for (Index k = 0; k < ladder.size(); ++k) {
    const Rung* wider = k > 0 && wanted[k - 1] ? &rungs[k - 1] : nullptr;
    if (wanted[k]) rungs[k] = fit_rung(smoother, ladder, k, queries, wider, context);
  }
  return rungs;
}

}  // namespace itl::regression::local
