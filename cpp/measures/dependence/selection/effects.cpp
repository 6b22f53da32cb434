#include "measures/dependence/selection/effects.hpp"

#include <array>
#include <cmath>

#include "infra/simd.hpp"

namespace itl::measures {
namespace {

using simd::Vec;

// Variances of a whole walk, in squared logits. Levels get a sixth: the walk's about its mean.
constexpr int kRungs = 8;
constexpr std::array<double, kRungs> kWalkVariances = {0.0032, 0.016, 0.08, 0.4, 2, 10, 50, 250};
constexpr double kLevelShare = 1.0 / 6;
constexpr double kLeastCurvature = 1e-6;  // It keeps the constant of an empty group at 0.

// Calls visit(row, entry, predictors), with a constant for the usual counts so that loops unroll.
template <class Visit>
ITL_INLINE void for_rows(const Layout& layout, Index predictors, Visit visit) {
  const std::uint16_t* cells = layout.column->of_row.data();
  const std::uint16_t* groups = layout.groups ? layout.groups->of_row.data() : cells;
  const Index rows = length(layout.column->of_row),
              stride = layout.groups ? layout.column->count : 0;
  const auto run = [&](auto count) {
    for (Index i = 0; i < rows; ++i) visit(i, groups[i] * stride + cells[i], count);
  };
  if (predictors == 1) return run(std::integral_constant<Index, 1>());
  if (predictors == 2) return run(std::integral_constant<Index, 2>());
  run(predictors);
}

// The log likelihood slope * f - curvature * f² / 2 of a value f, for a prior in each lane.
struct Message {
  Vec slope, curvature;
};

// One predictor's sums in one group.
struct Line {
  const double* sums;
  Index cells, stride;

  double slope(Index cell) const { return sums[cell * stride]; }
  double curvature(Index cell) const { return sums[cell * stride + 1]; }

  // The best value for all cells at once, and its curvature.
  std::pair<double, double> constant() const {
    double slopes = 0, curvatures = kLeastCurvature;
    for (Index cell = 0; cell < cells; ++cell) slopes += slope(cell), curvatures += curvature(cell);
    return {slopes / curvatures, curvatures};
  }
};

struct Prior {
  bool walks;
  Vec variance;

  // The prior is a tree. A walking cell hangs on the next, and all others on the root.
  bool is_chained(Index cell) const { return walks && cell > 0; }
  Vec step(Index cell, Index cells) const {
    return variance * (is_chained(cell) ? 1.0 / cells : kLevelShare);
  }
};

// Integrates out the cells in turn, as an information filter does, and returns twice the log Bayes
// factor. `sent` gets what each cell knew, and then what the root does.
Vec integrated(const Line& line, const Prior& prior, Message* sent = nullptr) {
  const auto [constant, curvatures] = line.constant();
  Message root{Vec{}, simd::broadcast(kLeastCurvature)};
  Vec twice{};
  for (Index cell = line.cells - 1; cell >= 0; --cell) {
    Message own{simd::broadcast(line.slope(cell) - constant * line.curvature(cell)),
                simd::broadcast(line.curvature(cell))};
    if (prior.is_chained(cell)) {
      own = {own.slope + root.slope, own.curvature + root.curvature};
      root = {Vec{}, Vec{}};
    }
    if (sent) sent[cell] = own;
    const Vec step = prior.step(cell, line.cells), kept = 1 / (1 + step * own.curvature);
    twice += step * own.slope * own.slope * kept + simd::log(kept);
    root = {root.slope + own.slope * kept, root.curvature + own.curvature * kept};
  }
  if (sent) sent[line.cells] = root;
  return twice + root.slope * root.slope / root.curvature - simd::log(root.curvature / curvatures);
}

// The sums of each group, for one predictor.
template <class Use>
void for_lines(const Layout& layout, const Vector& sums, Index predictor, Use use) {
  const Index cells = layout.column->count, stride = length(sums) / layout.size();
  for (Index first = 0; first < layout.size(); first += cells) {
    use(Line{&sums[first * stride + 2 * predictor], cells, stride}, first);
  }
}

struct Weighed {
  double evidence;
  Prior likeliest;  // In every lane. Its variance is 0 if no effect is likelier.
};

Weighed weighed(const Layout& layout, const Vector& sums, Index predictor) {
  std::array<double, 2 * kRungs> factors;
  const Cells& column = *layout.column;
  const bool both = column.is_ordered && column.may_be_levels && column.count > 4;
  const int priors = both ? 2 * kRungs : kRungs;
  const auto walks = [&](Index k) { return column.is_ordered && k < kRungs; };
  for (int k = 0; k < priors; k += simd::kLanes) {
    const Prior prior{walks(k), simd::load(&kWalkVariances[k % kRungs])};
    Vec twice{};
    for_lines(layout, sums, predictor,
              [&](const Line& line, Index) { twice += integrated(line, prior); });
    simd::store(&factors[k], twice / 2);
  }
  const Index best = std::max_element(factors.begin(), factors.begin() + priors) - factors.begin();
  const double most = std::max(factors[best], 0.0);
  double mean = std::exp(-most) / 2;
  for (int k = 0; k < priors; ++k) mean += std::exp(factors[k] - most) / (2 * priors);
  return {most + std::log(mean),
          {walks(best), simd::broadcast(most > 0 ? kWalkVariances[best % kRungs] : 0)}};
}

}  // namespace

Vector tally(const Layout& layout, const Derivatives& derivatives) {
  const Index predictors = length(derivatives) / length(layout.column->of_row) / 2;
  Vector sums(2 * predictors * layout.size(), 0.0);
  for_rows(layout, predictors,
           [from = derivatives.data(), to = sums.data()](Index row, Index entry, auto count) {
             for (Index k = 0; k < 2 * count; ++k) {
               to[2 * count * entry + k] += from[2 * count * row + k];
             }
           });
  return sums;
}

void apply(const Layout& layout, const Vector& change, Vector& predictors,
           Derivatives& derivatives) {
  for_rows(layout, length(change) / layout.size(),
           [steps = change.data(), values = predictors.data(), slopes = derivatives.data()](
               Index row, Index entry, auto count) {
             for (Index k = 0; k < count; ++k) {
               const Index place = count * row + k;
               const double step = steps[count * entry + k];
               values[place] += step;
               slopes[2 * place] -= static_cast<float>(step) * slopes[2 * place + 1];
             }
           });
}

double table_evidence(const Layout& layout, const Vector& sums) {
  double evidence = 0;
  for (Index k = 0; 2 * k * layout.size() < length(sums); ++k) {
    evidence += weighed(layout, sums, k).evidence;
  }
  return evidence;
}

Effect fitted_effect(const Layout& layout, const Vector& sums) {
  const Index predictors = length(sums) / layout.size() / 2;
  Effect effect{Vector(sums.size() / 2)};
  Buffer<Message> sent(layout.column->count + 1);
  for (Index k = 0; k < predictors; ++k) {
    const Weighed found = weighed(layout, sums, k);
    const Prior& prior = found.likeliest;
    effect.evidence += found.evidence;
    effect.cost -= found.evidence;
    for_lines(layout, sums, k, [&](const Line& line, Index first) {
      integrated(line, prior, sent.data());
      const double constant = line.constant().first;
      const double root = sent.back().slope[0] / sent.back().curvature[0];
      double parent = root;
      for (Index cell = 0; cell < line.cells; ++cell) {
        const double step = prior.step(cell, line.cells)[0];
        const double value =
            (parent + step * sent[cell].slope[0]) / (1 + step * sent[cell].curvature[0]);
        if (prior.is_chained(cell)) parent = value;
        effect.cost += value * (line.slope(cell) - (constant + value / 2) * line.curvature(cell));
        effect.values[(first + cell) * predictors + k] = value + (layout.groups ? 0 : constant);
      }
    });
  }
  return effect;
}

}  // namespace itl::measures
