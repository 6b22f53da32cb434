#include "measures/dependence/selection/forward.hpp"

#include <cmath>
#include <optional>
#include <utility>

#include "measures/dependence/selection/additive_model.hpp"
#include "measures/dependence/selection/pair_search.hpp"

namespace itl::measures {
namespace {

// A few moves are tried, but none that was screened at under half of the first, less some nats.
constexpr Index kMostTrials = 4;
constexpr double kTriedShare = 0.5, kTriedMargin = 10;
constexpr int kTrialSweeps = 3, kFinalSweeps = 8;
constexpr double kLeastTolerance = 0.1, kTolerancePerRow = 1e-4;  // In nats.
constexpr double kLogOddsAgainst = 1;  // That any further column or pair belongs.
// Of the evidence so far. A near copy can gain up to that from the cells' coarseness alone.
constexpr double kLeastShare = 0.002;

// One column to add, or two, and the evidence that each brings.
struct Move {
  std::vector<Index> columns;
  double gain;
};

bool gains_more(const Move& a, const Move& b) { return a.gain > b.gain; }

struct TriedMove {
  Move move;
  AdditiveModel model;
};

class ForwardSearch {
 public:
  ForwardSearch(const std::vector<RankedColumn>& columns, const RankedColumn& target,
                Context& context)
      : columns_(columns),
        context_(context),
        table_(columns, context),
        target_(target),
        model_(table_, target_),
        start_(model_.evidence()),
        tolerance_(kLeastTolerance + kTolerancePerRow * target.rows),
        pass_cycles_(4.0 * target.rows * target_.predictors()),
        entries_(columns.size(), 0),
        log_priors_(columns.size(), 0.0) {}

  Selection run(Index least, Index most) {
    const Vector marginal = weighed_alone();
    do {
      while (length(chosen_) < most && add_next(most - length(chosen_))) {
      }
    } while (drop_one());
    // Where the model cannot tell what a column adds, one that tells much alone is the better bet.
    for (Index c = 0; c < length(columns_); ++c) {
      const auto& cells = table_.layout({c}).column->of_row;
      const bool is_constant = std::equal(cells.begin() + 1, cells.end(), cells.begin());
      log_priors_[c] = is_constant ? -kInfinity : std::log1p(std::max(marginal[c], 0.0));
    }
    while (length(chosen_) < least) accept(best_trial(screened(false, 1)));
    if (losses_.size() != chosen_.size()) find_losses();
    return {chosen_, scaled(losses_, 1.0 / target_.rows())};
  }

 private:
  bool is_chosen(Index column) const {
    return std::find(chosen_.begin(), chosen_.end(), column) != chosen_.end();
  }

  double pair_price() const { return std::log(2.0 * (length(chosen_) + 1)) + kLogOddsAgainst; }

  // What a column must add: the cost of naming it, and more than an unfinished fit would gain.
  double least_gain() const {
    return std::log(length(columns_)) + kLogOddsAgainst +
           kLeastShare * (model_.evidence() - start_) + kTrialSweeps * last_rise_;
  }

  // All pairs are searched at the start, and again before the search gives up.
  bool add_next(Index room) {
    TriedMove trial = best_trial(screened(chosen_.empty(), room));
    if (trial.move.gain <= least_gain() && !chosen_.empty()) {
      trial = best_trial(screened(true, room));
    }
    if (trial.move.gain <= least_gain()) return false;
    accept(std::move(trial));
    return true;
  }

  void accept(TriedMove trial) {
    adopt(std::move(trial.model));
    for (const Index column : trial.move.columns) {
      chosen_.push_back(column);
      ++entries_[column];
      for (Index c = 0; c < length(columns_); ++c) pairs_.push_back({c, column});
    }
  }

  void find_losses() {
    losses_.resize(chosen_.size());
    context_.parallel_for(length(chosen_), fit_cycles() * length(chosen_), [&](Index k, int) {
      losses_[k] = std::max(model_.evidence() - without(chosen_[k]).evidence(), 0.0);
    });
  }

  // Later columns can make an earlier one needless. One that comes back stays, so the search ends.
  bool drop_one() {
    find_losses();
    std::optional<Index> weakest;
    for (Index k = 0; k < length(chosen_); ++k) {
      const double limit = weakest ? losses_[*weakest] : least_gain();
      if (entries_[chosen_[k]] == 1 && losses_[k] < limit) weakest = k;
    }
    if (!weakest) return false;
    adopt(without(chosen_[*weakest]));
    chosen_.erase(chosen_.begin() + *weakest);
    return true;
  }

  void adopt(AdditiveModel model) {
    model_ = std::move(model);
    last_rise_ = model_.fit(kFinalSweeps, tolerance_, context_);
  }

  // The evidence of each term, if the model's other effects stayed as they are.
  Vector weighed(const std::vector<Term>& terms) const {
    Vector found(terms.size());
    context_.parallel_for(length(terms), pass_cycles_ * length(terms), [&](Index k, int) {
      const Layout layout = table_.layout(terms[k]);
      found[k] = table_evidence(layout, tally(layout, model_.derivatives())) -
                 (terms[k].is_pair() ? pair_price() : 0);
    });
    return found;
  }

  Vector weighed_alone() const {
    std::vector<Term> terms;
    for (Index c = 0; c < length(columns_); ++c) terms.push_back({c});
    return weighed(terms);
  }

  // Weighs each column alone and in its pairs, and forgets the pairs that add nothing to that.
  std::vector<Move> screened(bool searches, Index room) {
    const Vector alone = weighed_alone();
    if (searches) {
      for (const auto& [a, b] :
           interacting_pairs(columns_, alone, model_.derivatives(), context_)) {
        pairs_.insert(pairs_.end(), {{a, b}, {b, a}});
      }
    }
    std::vector<Move> moves;
    for (Index c = 0; c < length(columns_); ++c) {
      if (!is_chosen(c)) moves.push_back({{c}, alone[c] + log_priors_[c]});
    }
    const Vector together = weighed(pairs_);
    const std::vector<Term> pairs = std::exchange(pairs_, {});
    for (Index k = 0; k < length(pairs); ++k) {
      const auto [column, groups] = pairs[k];
      if (is_chosen(column) || together[k] < std::max(alone[column], 0.0)) continue;
      pairs_.push_back(pairs[k]);
      if (is_chosen(groups)) {
        moves.push_back({{column}, together[k] + log_priors_[column]});
      } else if (room > 1 && together[k] / 2 > std::log(length(columns_))) {
        moves.push_back({{std::min(column, groups), std::max(column, groups)}, together[k] / 2});
      }
    }
    std::stable_sort(moves.begin(), moves.end(), gains_more);
    return moves;
  }

  // Refits the model for the first few moves. That credits a column that resembles the chosen ones
  // with all that it adds.
  TriedMove best_trial(const std::vector<Move>& moves) const {
    std::vector<Move> tried;
    for (const Move& move : moves) {
      const auto is_same = [&](const Move& other) { return other.columns == move.columns; };
      if (length(tried) == kMostTrials || move.gain + kTriedMargin < kTriedShare * moves[0].gain)
        break;
      if (std::none_of(tried.begin(), tried.end(), is_same)) tried.push_back(move);
    }
    std::vector<AdditiveModel> models(tried.size(), model_);
    context_.parallel_for(length(tried), fit_cycles() * length(tried), [&](Index k, int) {
      const std::vector<Index>& added = tried[k].columns;
      AdditiveModel& model = models[k];
      for (const Index column : added) model.add({column});
      model.fit(1, tolerance_, context_);
      for (const Index column : added) add_pairs(model, column, chosen_);
      add_pairs(model, added[0], added);
      model.fit(kTrialSweeps, tolerance_, context_);
      tried[k].gain =
          (model.evidence() - model_.evidence()) / length(added) + log_priors_[added[0]];
    });
    const auto best = std::min_element(tried.begin(), tried.end(), gains_more);
    return {*best, std::move(models[best - tried.begin()])};
  }

  AdditiveModel without(Index column) const {
    AdditiveModel model = model_;
    const std::vector<Index> partners = model.remove(column);
    std::vector<Index> others = chosen_;
    others.erase(std::find(others.begin(), others.end(), column));
    model.fit(1, tolerance_, context_);
    for (const Index partner : partners) add_pairs(model, partner, others);
    model.fit(kFinalSweeps, tolerance_, context_);
    return model;
  }

  void add_pairs(AdditiveModel& model, Index column, const std::vector<Index>& others) const {
    for (const Index other : others) {
      if (other == column) continue;
      model.add({other, column}, pair_price());
      model.add({column, other}, pair_price());
    }
  }

  double fit_cycles() const { return 20 * pass_cycles_ * (length(chosen_) + 4); }

  const std::vector<RankedColumn>& columns_;
  Context& context_;
  const BinnedTable table_;
  const Target target_;
  AdditiveModel model_;
  const double start_, tolerance_, pass_cycles_;
  std::vector<Index> chosen_;
  Vector losses_;             // What the model loses without each of those.
  std::vector<int> entries_;  // How often each column has been chosen.
  Vector log_priors_;
  std::vector<Term> pairs_;  // Those that may tell more than their column alone.
  double last_rise_ = 0;
};

}  // namespace

Selection select_columns(const std::vector<RankedColumn>& columns, const RankedColumn& target,
                         Index least, Index most, Context& context) {
  return ForwardSearch(columns, target, context).run(least, most);
}

}  // namespace itl::measures
