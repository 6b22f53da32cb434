#include "regression/local/bias.hpp"

#include <cmath>

#include "infra/sampling.hpp"
#include "regression/local/tuning.hpp"

namespace itl::regression::local {
namespace {

// The share of an estimate's square that is not its own noise. Set on the tuning surfaces of
// bench/accuracy/surfaces.py.
constexpr double kBiasShare = 0.8;

Vector narrower(const Vector& widths) { return scaled(widths, std::sqrt(0.5)); }

double squared_bias(double fit, double narrower_fit) {
  return kBiasShare * 4 * (fit - narrower_fit) * (fit - narrower_fit);
}

}  // namespace

Biases biases_of(const Layout& layout, const Sites& sites, const Vector& widths, Context& context) {
  const Index n = sites.count();
  Biases biases{sites.weights, Vector(n, 0.0)};
  for (Index s = 0; s < n; ++s) biases.weights[s] *= say_of(sites.singles[s]);
  std::vector<Index> sample = first_indices(n);
  if (n > kSampledRows) {
    sample = even_picks(biases.weights, kSampledRows);
    biases.weights.assign(n, 0.0);
    for (const Index s : sample) ++biases.weights[s];
    sample.erase(std::unique(sample.begin(), sample.end()), sample.end());
  }
  // Without its own row, a site is like a new place.
  const Smoother smoother(layout, sites.places, sites.weights, sites.means, 1);
  const auto fits = left_out_fits(smoother, sites, sample, widths, context);
  const auto narrow = left_out_fits(smoother, sites, sample, narrower(widths), context);
  for (Index k = 0; k < length(sample); ++k) {
    biases.squares[sample[k]] = squared_bias(fits[k].fit, narrow[k].fit);
  }
  return biases;
}

Vector squared_biases(const Smoother& smoother, const Biases& biases, const Columns& queries,
                      const Vector& values, const Vector& widths, Context& context) {
  std::vector<Index> sample;
  Vector weights, squares;
  for (Index s = 0; s < length(biases.weights); ++s) {
    if (!(biases.weights[s] > 0)) continue;
    sample.push_back(s), weights.push_back(biases.weights[s]), squares.push_back(biases.squares[s]);
  }
  if (sample.empty()) return Vector(length(values), 0.0);
  Vector found = widened_fits(smoother, queries, narrower(widths), nullptr, context).values;
  for (Index i = 0; i < length(found); ++i) found[i] = squared_bias(values[i], found[i]);
  const Layout constant = smoother.layout().without_slopes();
  const Smoother nearby(constant, smoother.places().gather(sample.data(), length(sample)), weights,
                        squares, kNoiseRows);
  const Vector means = widened_fits(nearby, queries, scaled(widths, 2), nullptr, context).values;
  for (Index i = 0; i < length(found); ++i) found[i] = (found[i] + std::max(means[i], 0.0)) / 2;
  return found;
}

}  // namespace itl::regression::local
