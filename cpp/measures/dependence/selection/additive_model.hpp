// A target's predictors, as a sum of the effects of columns and of pairs of them.
#pragma once

#include "infra/parallel.hpp"
#include "measures/dependence/selection/effects.hpp"

namespace itl::measures {

// The effect of a column, alone or within the groups of another.
struct Term {
  static constexpr Index kAlone = -1;
  Index column, groups = kAlone;

  bool is_pair() const { return groups != kAlone; }
};

// Each column in fine cells, and in a few groups.
class BinnedTable {
 public:
  BinnedTable(const std::vector<RankedColumn>& columns, Context& context);

  Layout layout(Term term) const {
    return {&fine_[term.column], term.is_pair() ? &coarse_[term.groups] : nullptr};
  }

 private:
  std::vector<Cells> fine_, coarse_;
};

class AdditiveModel {
 public:
  AdditiveModel(const BinnedTable& table, const Target& target);

  // A pair stays only while its evidence exceeds its `price`, in nats.
  void add(Term term, double price = 0);
  // Takes out a column's terms, and returns the columns that it was paired with.
  std::vector<Index> remove(Index column);

  // Local scoring: each sweep refits every effect in turn to a quadratic of the log likelihood. It
  // stops at a sweep that moves the evidence by less than `tolerance`, and returns the last rise.
  double fit(int most_sweeps, double tolerance, Context& context);

  // The log marginal likelihood by Laplace's approximation, less the prices.
  double evidence() const;
  const Derivatives& derivatives() const { return derivatives_; }

 private:
  struct Part {
    Term term;
    double price;
    Effect effect;
  };

  void refit(Part& part);
  double sweep(Context& context);
  void evaluate() { log_likelihood_ = target_->log_likelihood(predictors_, derivatives_); }

  const BinnedTable* table_;
  const Target* target_;
  std::vector<Part> parts_;  // The newest first.
  Vector predictors_;
  Derivatives derivatives_;
  double log_likelihood_ = 0;
};

}  // namespace itl::measures
