#include "regression/linear/mixture.hpp"

#include <cmath>

#include "infra/simd.hpp"

namespace itl::regression::linear {
namespace {

using simd::Vec;

constexpr int kEmSteps = 8;
constexpr double kGap = 4.5;  // In units of s. Gross errors fade within it, as (r / kGap s)².
// Prior counts: of scattered errors, against bunched ones; of errors half as far from the bunch's
// centre as that is from 0, which widen it; of a group's sound rows; and of its wrong ones, a
// quarter of which are gross errors.
constexpr double kScatteredPrior = 3, kWidthPrior = 0.1, kSoundPrior = 0.3;
constexpr double kWrongPrior = 20, kGrossPart = 0.25;

Vec root_of(Vec values) {
  for (int lane = 0; lane < simd::kLanes; ++lane) values[lane] = std::sqrt(values[lane]);
  return values;
}

// Student's density with 4 degrees, from 1 / (1 + z² / 4).
Vec student(Vec nearness) { return 0.375 * nearness * nearness * root_of(nearness); }

// Sums over the rows, weighted by their counts and by their chances of being of one kind.
struct Sums {
  Vec log_likelihood{}, sound{}, squares{};
  Vec ordinary_errors{}, errors{};
  Vec pull{}, first{}, second{};  // Student's weights for the bunch, and their moments about it.
};

// Its expected numbers of rows: all, with gross errors, and with wrong inputs.
struct Group {
  double size = 0, gross = 0, inputs = 0;
};

}  // namespace

Mixture fit_mixture(const Vector& residuals, const Vector& counts, const Leverage& leverage,
                    const Vector& coefficients, Index rank, double scale, double least_scale) {
  const Index n = length(residuals), padded = round_up(n, kMaxLanes);
  // For each far row: the residual without its far cells, and the variance that those add.
  Vector repaired(padded), added(padded);
  std::vector<Group> groups(leverage.groups);
  for (const FarRow& far : leverage.rows) {
    repaired[far.row] = residuals[far.row];
    for (Index k = far.begin; k < far.end; ++k) {
      const FarCell& cell = leverage.cells[k];
      repaired[far.row] += cell.share * bounded(coefficients[cell.column] * cell.offset);
      added[far.row] += cell.share * std::pow(bounded(coefficients[cell.column] * cell.spread), 2);
    }
    groups[far.group].size += counts[far.row] * far.farness;
  }
  // A far row's prior chances of those two kinds, and then its count times the posterior ones.
  Vector gross(padded), inputs(padded);
  double share = 0.1;                         // Of gross errors among the ordinary rows.
  double bunched = 0, centre = 0, width = 1;  // The bunch's share of them, and its place.
  for (int step = 1;; ++step) {
    for (const FarRow& far : leverage.rows) {
      const Group& group = groups[far.group];
      const double wrong = group.gross + group.inputs;
      const double chance = step == 1 ? 0.5 : std::min(wrong / (group.size + kSoundPrior), 0.999);
      const double part = (group.gross + kGrossPart * kWrongPrior) / (wrong + kWrongPrior);
      gross[far.row] = far.farness * chance * (far.end > far.begin ? part : 1);
      inputs[far.row] = far.farness * chance - gross[far.row];
    }
    Sums sums;
    const double gap = kGap * scale, inverse = 1 / scale, per_width = 1 / width;
    for (Index i = 0; i < n; i += simd::kLanes) {
      const Vec r = simd::load_first(&residuals[i], n - i);
      const Vec count = simd::load_first(&counts[i], n - i);
      const Vec z = r * inverse, offset = r - centre;
      const Vec scattered = 1 / simd::max(simd::abs(r), simd::broadcast(gap));
      const Vec nearness = 4 / (4 + offset * per_width * offset * per_width);
      const Vec error = (r * scattered) * (r * scattered) *
                        ((1 - bunched) * scattered + bunched * per_width * student(nearness));
      const Vec own_gross = simd::load(&gross[i]), own_inputs = simd::load(&inputs[i]);
      const Vec ordinary = 1 - own_gross - own_inputs;
      const Vec sound = ordinary * (1 - share) * inverse * simd::exp(-0.5 * z * z - kLogSqrt2Pi);
      Vec misread{};
      if (simd::lanes_set(own_inputs > 0)) {
        const Vec variance = scale * scale + simd::load(&added[i]), miss = simd::load(&repaired[i]);
        misread =
            own_inputs * student(4 * variance / (4 * variance + miss * miss)) / root_of(variance);
      }
      const Vec any_error = (ordinary * share + own_gross) * error;
      const Vec density = sound + any_error + misread + 1e-200, weight = count / density;
      if (step == kEmSteps) sums.log_likelihood += count * simd::log(density);
      sums.sound += weight * sound, sums.squares += weight * sound * r * r;
      sums.ordinary_errors += weight * ordinary * share * error, sums.errors += weight * any_error;
      const Vec pull = bunched > 0 ? 1.25 * weight * any_error * nearness : weight * any_error;
      sums.pull += pull, sums.first += pull * offset, sums.second += pull * offset * offset;
      simd::store(&gross[i], weight * own_gross * error);
      simd::store(&inputs[i], weight * misread);
    }

    const double sound = simd::sum(sums.sound), errors = simd::sum(sums.errors);
    const double ordinary_errors = simd::sum(sums.ordinary_errors);
    const double deviation = std::sqrt(simd::sum(sums.squares) / std::max(sound - rank, 1.0));
    if (step == kEmSteps) {
      return {simd::sum(sums.log_likelihood) + rank * std::log(scale),
              std::max(deviation, kLeastScale), (errors + ordinary_errors) / 2};
    }
    scale = std::max(deviation, least_scale);
    share = std::clamp(ordinary_errors / (sound + ordinary_errors + 1e-200), 1e-9, 0.5);
    bunched = errors / (errors + kScatteredPrior);
    const double shift = simd::sum(sums.first) / (simd::sum(sums.pull) + 1e-200);
    const double squares = std::max(simd::sum(sums.second) - shift * simd::sum(sums.first), 0.0);
    centre += shift;
    const double prior = kWidthPrior * (centre * centre + gap * gap) / 4;
    width = std::max(std::sqrt((squares + prior) / (errors + kWidthPrior)), scale);
    for (Group& group : groups) group.gross = group.inputs = 0;
    for (const FarRow& far : leverage.rows) {
      groups[far.group].gross += gross[far.row], groups[far.group].inputs += inputs[far.row];
    }
  }
}

}  // namespace itl::regression::linear
