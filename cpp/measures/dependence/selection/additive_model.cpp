#include "measures/dependence/selection/additive_model.hpp"

#include <cmath>

namespace itl::measures {
namespace {

// A column of n rows gets 4 √n cells, and g groups once n exceeds 2 g³.
constexpr Index kMostCells = 255, kMostLevels = 4096, kMostGroups = 16;
constexpr double kCellsPerRoot = 4, kRowsPerCube = 2;
constexpr int kMostStepHalvings = 3;

Vector midway(const Vector& a, const Vector& b) { return scaled(plus(a, b), 0.5); }

}  // namespace

BinnedTable::BinnedTable(const std::vector<RankedColumn>& columns, Context& context)
    : fine_(columns.size()), coarse_(columns.size()) {
  const double rows = columns[0].rows;
  const Index cells = std::min<Index>(kMostCells, kCellsPerRoot * std::sqrt(rows));
  Index groups = kMostGroups;
  while (groups > 2 && rows < kRowsPerCube * std::pow(groups, 3)) groups /= 2;
  context.parallel_for(length(columns), 30 * rows * length(columns), [&](Index c, int) {
    fine_[c] = cells_of(columns[c], Spacing::kArcsine, cells, kMostLevels);
    coarse_[c] = cells_of(columns[c], Spacing::kEven, groups, kMostGroups);
  });
}

AdditiveModel::AdditiveModel(const BinnedTable& table, const Target& target)
    : table_(&table), target_(&target), predictors_(target.rows() * target.predictors(), 0.0) {
  evaluate();
}

void AdditiveModel::add(Term term, double price) {
  for (const Part& part : parts_) {
    if (part.term.column == term.column && part.term.groups == term.groups) return;
  }
  const Vector zeros(table_->layout(term).size() * target_->predictors(), 0.0);
  parts_.insert(parts_.begin(), {term, price, {zeros}});
}

std::vector<Index> AdditiveModel::remove(Index column) {
  std::vector<Index> partners;
  for (Index k = length(parts_) - 1; k >= 0; --k) {
    const Term term = parts_[k].term;
    if (term.column != column && term.groups != column) continue;
    if (term.is_pair()) partners.push_back(term.column == column ? term.groups : term.column);
    apply(table_->layout(term), scaled(parts_[k].effect.values, -1), predictors_, derivatives_);
    parts_.erase(parts_.begin() + k);
  }
  evaluate();
  return partners;
}

double AdditiveModel::evidence() const {
  double evidence = log_likelihood_;
  for (const Part& part : parts_) evidence -= part.effect.cost;
  return evidence;
}

void AdditiveModel::refit(Part& part) {
  const Layout layout = table_->layout(part.term);
  const Vector& old = part.effect.values;
  Vector sums = tally(layout, derivatives_);
  for (Index k = 0; k < length(old); ++k) sums[2 * k] += sums[2 * k + 1] * old[k];
  Effect effect = fitted_effect(layout, sums);
  effect.cost += part.price;
  if (part.term.is_pair() && effect.evidence < part.price) effect = {Vector(old.size(), 0.0)};
  if (effect.values != old) apply(layout, plus(effect.values, old, -1), predictors_, derivatives_);
  part.effect = std::move(effect);
}

double AdditiveModel::sweep(Context& context) {
  AdditiveModel old = *this;
  const double start = evidence();
  for (Part& part : parts_) {
    context.checkpoint();
    refit(part);
  }
  evaluate();
  // The quadratic may overshoot. A shorter step bears the costs of the longer.
  const auto is_worse = [&] { return log_likelihood_ < old.log_likelihood_ && evidence() < start; };
  for (int halving = 0; halving < kMostStepHalvings && is_worse(); ++halving) {
    context.checkpoint();
    predictors_ = midway(predictors_, old.predictors_);
    for (Index k = 0; k < length(parts_); ++k) {
      Effect &effect = parts_[k].effect, &before = old.parts_[k].effect;
      effect.values = midway(effect.values, before.values);
      if (effect.cost == 0) effect.cost = before.cost;
    }
    evaluate();
  }
  if (is_worse()) *this = std::move(old);
  const auto is_void = [](const Part& part) { return part.term.is_pair() && !part.effect.cost; };
  parts_.erase(std::remove_if(parts_.begin(), parts_.end(), is_void), parts_.end());
  return evidence() - start;
}

double AdditiveModel::fit(int most_sweeps, double tolerance, Context& context) {
  double rise = sweep(context);
  while (--most_sweeps > 0 && std::abs(rise) > tolerance) rise = sweep(context);
  return std::max(rise, 0.0);
}

}  // namespace itl::measures
