#include "measures/dependence/selection/target.hpp"

#include <array>
#include <cmath>

#include "infra/simd.hpp"

namespace itl::measures {
namespace {

constexpr Index kMostClasses = 32, kMostTargetCells = 64;
// The share of an ordered target's rows that ignore the predictors. It bounds what one row can
// gain.
constexpr double kBackground = 0.01;
// These keep every number finite, and normal in single precision.
constexpr double kOuterCut = 1e9, kMostLogit = 100, kMostLogScale = 10, kLeastChance = 1e-12;

// Adding a third of the squared slope's excess makes a quadratic follow a rare class's skewed
// likelihood to the third order, and bounds the step to its peak.
void write(double slope, double curvature, float*& derivatives) {
  *derivatives++ = static_cast<float>(slope);
  *derivatives++ = static_cast<float>(curvature + std::max(slope * slope - curvature, 0.0) / 3);
}

simd::Vec within(simd::Vec values, double limit) {
  return simd::min(simd::max(values, simd::broadcast(-limit)), simd::broadcast(limit));
}

}  // namespace

Target::Target(const RankedColumn& column)
    : cells_(cells_of(column, Spacing::kArcsine, kMostTargetCells, kMostClasses)),
      shares_(cells_.count, 0.0),
      cuts_(cells_.count, -kOuterCut) {
  const Index values = cells_.count - 1;
  cells_.is_ordered |= values <= 2;
  predictors_ = values <= 2 ? 1 : cells_.is_ordered ? 2 : values;
  for (const Index cell : cells_.of_row) ++shares_[cell];
  shares_ = scaled(shares_, 1.0 / rows());
  double below = 0, weights = 0;
  for (Index cell = 1; cell < values; ++cell) {
    below += shares_[cell];
    cuts_[cell] = std::log(below / (1 - below));
    const double weight = below * (1 - below) * (shares_[cell] + shares_[cell + 1]);
    weights += weight;
    pivot_ += (cuts_[cell] - pivot_) * weight / weights;
  }
  cuts_.back() = kOuterCut;
}

double Target::log_likelihood(const Vector& values, Derivatives& derivatives) const {
  derivatives.resize(2 * values.size());
  return cells_.is_ordered ? of_ordered(values.data(), derivatives.data())
                           : of_classes(values.data(), derivatives.data());
}

double Target::of_classes(const double* values, float* derivatives) const {
  std::array<double, kMostClasses> odds;
  double sum = 0;
  for (const Index cell : cells_.of_row) {
    simd::Vec all{};
    for (Index k = 0; k < predictors_; k += simd::kLanes) {
      const simd::Vec own =
          simd::load_first(&shares_[k + 1], predictors_ - k) *
          simd::exp(within(simd::load_first(values + k, predictors_ - k), kMostLogit));
      simd::store(&odds[k], own);
      all += own;
    }
    const double per_odds = 1 / simd::sum(all);
    sum += std::log(odds[cell - 1] * per_odds);
    for (Index k = 0; k < predictors_; ++k) {
      // The classes step at once. Where two compete, each must go only half of its own way.
      const double chance = std::max(odds[k] * per_odds, kLeastChance);
      write((k + 1 == cell) - chance, chance * std::min(1.0, 2 * (1 - chance)), derivatives);
    }
    values += predictors_;
  }
  return sum;
}

double Target::of_ordered(const double* values, float* derivatives) const {
  using simd::Vec;
  Vec sum{};
  for (Index first = 0; first < rows(); first += simd::kLanes) {
    Vec low{}, high{}, share{}, log_precision{};
    for (int lane = 0; lane < simd::kLanes; ++lane) {
      const Index row = std::min(first + lane, rows() - 1), cell = cells_.of_row[row];
      const double centre = pivot_ + values[row * predictors_];
      low[lane] = cuts_[cell - 1] - centre, high[lane] = cuts_[cell] - centre;
      share[lane] = shares_[cell];
      log_precision[lane] = predictors_ > 1 ? values[2 * row + 1] : 0;
    }
    const Vec precision = simd::exp(within(log_precision, kMostLogScale));
    low = within(low * precision, kMostLogit), high = within(high * precision, kMostLogit);
    // The odds, and then the chances, of falling below the row's cell and above it.
    const Vec odds_below = simd::exp(pivot_ + low), odds_above = simd::exp(-pivot_ - high);
    const Vec not_below = 1 / (1 + odds_below), not_above = 1 / (1 + odds_above);
    const Vec below = odds_below * not_below, above = odds_above * not_above;
    const Vec gap = simd::max(1 - odds_below * odds_above, simd::broadcast(kLeastChance));
    const Vec modelled = (1 - kBackground) * gap * not_below * not_above;
    const Vec chance = modelled + kBackground * share;
    const Vec weight = simd::max(modelled / chance, simd::broadcast(kLeastChance));
    sum += simd::first_lanes(rows() - first) ? simd::log(chance) : Vec{};

    const Vec at_low = below * not_below + kLeastChance, at_high = above * not_above;
    // The slope and the curvature in the location, and then in the log of the precision.
    const Vec narrowness = (high - low) * (1 - gap) / gap;
    const Vec found[] = {precision * (below - above), precision * precision * (at_low + at_high),
                         high * above - low * below + narrowness,
                         low * low * at_low + high * high * at_high + narrowness};
    for (Index lane = 0; lane < std::min<Index>(simd::kLanes, rows() - first); ++lane) {
      for (Index k = 0; k < 2 * predictors_; k += 2) {
        write(weight[lane] * found[k][lane], weight[lane] * found[k + 1][lane], derivatives);
      }
    }
  }
  return simd::sum(sum);
}

}  // namespace itl::measures
