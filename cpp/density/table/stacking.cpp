#include "density/table/stacking.hpp"

#include <cmath>

#include "bandwidth/degenerate.hpp"
#include "density/table/refit.hpp"
#include "density/tuning.hpp"
#include "infra/random.hpp"
#include "infra/sampling.hpp"
#include "stats/copies.hpp"
#include "stats/distinct_rows.hpp"
#include "stats/tuning.hpp"

namespace itl::density {
namespace {

constexpr Index kWeighingRounds = 30, kSortedRows = 256;

void shuffle(std::vector<Index>& order, Random& random) {
  for (Index i = length(order); i > 1; --i) std::swap(order[i - 1], order[random.below(i)]);
}

Layout read_columns(const MatrixView& table, const stats::Amounts& amounts,
                    const std::vector<Index>& levels, const reflection::Bounds& bounds,
                    Context& context) {
  std::vector<ColumnLayout> columns(table.cols);
  context.parallel_for(table.cols, 100.0 * table.rows * table.cols, [&](Index c, int) {
    if ((columns[c].levels = levels[c])) return;
    Columns values(table.rows, 1);
    stats::Amounts present;
    Index count = 0;
    for (Index i = 0; i < table.rows; ++i) {
      if (!std::isfinite(table(i, c))) continue;
      values(count++, 0) = table(i, c);
      if (!amounts.counts.empty()) present.counts.push_back(amounts.counts[i]);
      if (!amounts.masses.empty()) present.masses.push_back(amounts.masses[i]);
    }
    values.truncate(count);
    const double low = bounds.empty() ? -kInfinity : bounds.low[c];
    const double high = bounds.empty() ? kInfinity : bounds.high[c];
    Context alone(1, [&](double) { context.checkpoint(); });  // Loops do not nest.
    try {
      columns[c].scale = read_scale(std::move(values), present, low, high, alone);
    } catch (bandwidth::Degenerate& error) {
      error.column = c;
      throw;
    }
  });
  return Layout(std::move(columns));
}

// Whether each of a row's numbers is an atom or missing, so that its repeats are those of levels.
bool is_discrete(const MatrixView& table, Index row, const Layout& layout) {
  for (Index c = 0; c < table.cols; ++c) {
    const Vector& atoms = layout.columns[c].scale.atoms;
    const bool at_atom = std::binary_search(atoms.begin(), atoms.end(), table(row, c));
    if (layout.columns[c].is_numeric() && !at_atom && std::isfinite(table(row, c))) return false;
  }
  return true;
}

// The rows in an order that their contents decide. Copies are one row, and so stay in one fold. A
// row that chance repeats is spread over the folds.
struct FoldEntries {
  std::vector<Index> positions;  // In the table. Entry i is in fold i modulo the members.
  Vector counts;                 // They add up to the effective number of rows.
  Vector folds;                  // Of the table's rows.
  Index members;
  double observations;
  std::vector<Index> gaps = {};  // Each entry's missing numbers, or empty if none has any.
};

FoldEntries fold_entries(const MatrixView& table, const stats::Amounts& amounts,
                         const Layout& layout, Context& context) {
  stats::MergedRows sorted = stats::merge_rows(table, amounts, context);
  stats::Amounts& merged = sorted.amounts;
  // Rows that all come several times are copies, unless they are levels.
  if (layout.dims() > 0 && sorted.distinct() >= stats::kFewValues)
    merged.divide_counts(merged.common_factor());
  const Vector separate = stats::separate_draws(table, nullptr, sorted.firsts(), merged);
  FoldEntries entries{{}, {}, Vector(table.rows), 0, stats::sample_size(merged, sorted.distinct())};
  entries.members = sorted.distinct() > kManyRows ? 4 : kMembers;
  std::vector<Index> order = first_indices(sorted.distinct());
  Random random(0);
  shuffle(order, random);
  double squares = 0;
  for (const Index run : order) {
    for (Index i = sorted.starts[run]; i < sorted.starts[run + 1]; ++i) {
      entries.folds[sorted.order[i]] = length(entries.positions) % entries.members;
    }
    const double draws =
        is_discrete(table, sorted.first_of(run), layout) ? merged.count(run) : separate[run];
    const Index pieces = std::min<double>(draws, entries.members);
    entries.positions.insert(entries.positions.end(), pieces, sorted.first_of(run));
    // No mass may vanish, since a member may be left with the lightest rows alone.
    entries.counts.insert(entries.counts.end(), pieces,
                          std::max(merged.mass(run), kLeastMass) / pieces);
    squares += std::pow(merged.mass(run), 2) / draws;
  }
  const double mass = total(entries.counts);
  entries.counts = scaled(std::move(entries.counts), mass / squares);
  for (Index i = 0; i < length(entries.positions); ++i) {
    for (Index c = 0; c < table.cols; ++c) {
      if (std::isfinite(table(entries.positions[i], c)) || layout.columns[c].levels) continue;
      entries.gaps.resize(entries.positions.size()), ++entries.gaps[i];
    }
  }
  return entries;
}

Prior prior_of(const Layout& layout, const Coded& coded, const FoldEntries& entries) {
  Prior prior{Vector(layout.codes(), 0.0), {}};
  const double rows = total(entries.counts), unseen = kUnseenRows / entries.observations;
  for (const auto& codes : coded.codes) {
    double present = rows;
    for (Index i = 0; i < coded.rows(); ++i) present -= codes[i] == kNoCode ? entries.counts[i] : 0;
    for (Index i = 0; i < coded.rows(); ++i) {
      if (codes[i] == kNoCode) continue;
      prior.chances[codes[i]] += entries.counts[i] / std::max(present, entries.counts[i]);
    }
  }
  for (double& chance : prior.chances) {
    if (chance == 0) chance = unseen;
    prior.code_rows.push_back(kCodeRows / std::sqrt(std::max(chance * rows, 1e-6)));
  }
  return prior;
}

// One row's worth of a kernel as wide as the table, so that no row costs more than a few nats.
Mixture background_of(const Layout& layout, const Prior& prior) {
  Mixture background(layout);
  const KernelView<double> kernel = background.add();
  for (Index a = 0; a < layout.dims(); ++a) {
    kernel.set_deviation(a, std::max(layout.highs[a], -layout.lows[a]) / 2);
  }
  for (Index block = 0; block + 1 < length(layout.offsets); ++block) {
    const auto begin = prior.chances.begin() + layout.offsets[block],
               end = prior.chances.begin() + layout.offsets[block + 1];
    const double sum = std::accumulate(begin, end, 0.0);
    std::transform(begin, end, kernel.log_chances() + layout.offsets[block],
                   [=](double chance) { return std::log(chance / sum); });
  }
  return background;
}

void append(Mixture& to, const Mixture& from, double weight) {
  const Index first = to.size();
  to.numbers.insert(to.numbers.end(), from.numbers.begin(), from.numbers.end());
  for (Index k = first; k < to.size(); ++k) to[k].log_weight() += std::log(weight);
}

class Stacking {
 public:
  Stacking(const MatrixView& table, const Layout& layout, const FoldEntries& entries,
           Context& context)
      : table_(table),
        layout_(layout),
        entries_(entries),
        context_(context),
        judged_(std::min(length(entries.positions), kJudgedRows)),
        prior_(prior_of(layout,
                        layout.code(table, entries.positions.data(), 0,
                                    layout.codes() ? length(entries.positions) : 0),
                        entries)),
        background_(background_of(layout, prior_)),
        background_share_(std::min(1 / entries.observations, 0.25)) {}

  std::vector<Mixture> run() {
    const double rows = total(entries_.counts);
    const Index most = std::min<double>(
        {(1 + kTie) * rows / std::max(kRowsPerKernel, kRowsPerColumn * layout_.dims()),
         1.0 * kMostTableKernels, 1.0 * kMostNumbers / background_.stride});
    double best = -kInfinity;
    for (Index kernels = 1, misses = 0; kernels == 1 || (kernels <= most && misses < 2);
         kernels *= 2) {
      add_size(kernels);
      const double reached = weighed(held_out_).likelihood;
      misses = reached > best + kSizeGain ? 0 : misses + 1;
      best = std::max(best, reached);
    }
    for (Index r = length(sizes_) - 1; r >= 0 && length(sizes_) > 1; --r) {
      std::vector<Vector> others = held_out_;
      others.erase(others.begin() + r);
      if (weighed(others).likelihood < best - kSizeGain) continue;
      held_out_ = std::move(others), sizes_.erase(sizes_.begin() + r);
    }
    const Vector weights = weighed(held_out_).weights;
    std::vector<Mixture> members(entries_.members, Mixture(layout_));
    for (Index m = 0; m < entries_.members; ++m) {
      for (Index r = 0; r < length(sizes_); ++r)
        append(members[m], sizes_[r][m], (1 - background_share_) * weights[r]);
      append(members[m], background_, background_share_);
    }
    return members;
  }

 private:
  Sample sample_of(const std::vector<Index>& chosen) const {
    std::vector<Index> positions;
    Vector counts;
    for (const Index i : chosen)
      positions.push_back(entries_.positions[i]), counts.push_back(entries_.counts[i]);
    return {layout_.code(table_, positions.data(), 0, length(positions)), std::move(counts)};
  }

  // A member's rows, shuffled, of which a long table gives as many as the kernels can use.
  std::vector<Index> training_entries(Index member, Index kernels) const {
    const Index n = length(entries_.positions);
    std::vector<Index> entries;
    for (Index i = 0; i < n; ++i) {
      if (n < 4 || !leaves_out(member, i % entries_.members, entries_.members))
        entries.push_back(i);
    }
    if (entries.empty()) entries.push_back(0);
    Random random(member + kernels * entries_.members);
    shuffle(entries, random);
    if (kernels > 1)
      entries.resize(
          std::min<Index>(length(entries), kTrainedRows + kTrainedRowsPerKernel * kernels));
    // A vector of rows takes as long as the one with most gaps. The first rows seed the kernels.
    for (Index i = kernels; !entries_.gaps.empty() && i < length(entries); i += kSortedRows) {
      std::stable_sort(entries.begin() + i,
                       entries.begin() + std::min(i + kSortedRows, length(entries)),
                       [&](Index a, Index b) { return entries_.gaps[a] < entries_.gaps[b]; });
    }
    return entries;
  }

  void add_size(Index kernels) {
    std::vector<Mixture>& fits = sizes_.emplace_back(entries_.members, Mixture(layout_));
    std::vector<std::vector<Index>> left_out(entries_.members);
    std::vector<Buffer<double>> logs(entries_.members);
    const double cycles = 100.0 * judged_ * kernels * table_.cols * entries_.members;
    context_.parallel_for(entries_.members, cycles, [&](Index m, int) {
      const Sample sample = sample_of(training_entries(m, kernels));
      fits[m] = fit_kernels(kernels, layout_, sample, prior_, context_);
      Mixture judged = fits[m];
      append(judged, background_, background_share_);
      for (Index i = 0; i < judged_; ++i) {
        if (leaves_out(m, i % entries_.members, entries_.members)) left_out[m].push_back(i);
      }
      logs[m] = log_mixture(judged, layout_, sample_of(left_out[m]).coded, context_);
    });
    Vector& held_out = held_out_.emplace_back(judged_, -kInfinity);
    for (Index m = 0; m < entries_.members; ++m) {
      for (Index k = 0; k < length(left_out[m]); ++k) {
        double& sum = held_out[left_out[m][k]];
        sum = std::max(sum, logs[m][k]) + std::log1p(std::exp(-std::abs(sum - logs[m][k])));
      }
    }
  }

  struct Weighing {
    Vector weights;
    double likelihood;  // Per row.
  };

  // Finds the sizes' weights by expectation-maximisation.
  Weighing weighed(const std::vector<Vector>& held_out) const {
    const Index sizes = length(held_out);
    const Vector counts(entries_.counts.begin(), entries_.counts.begin() + judged_);
    Vector tops = held_out[0], mixed;
    std::vector<Vector> densities = held_out;
    for (const Vector& logs : held_out) {
      for (Index i = 0; i < judged_; ++i) tops[i] = std::max(tops[i], logs[i]);
    }
    for (Vector& own : densities) {
      for (Index i = 0; i < judged_; ++i) own[i] = std::exp(own[i] - tops[i]);
    }
    Vector weights(sizes, 1.0 / sizes);
    for (Index round = 0; round < (sizes > 1 ? kWeighingRounds : 1); ++round) {
      mixed.assign(judged_, 1e-300);
      for (Index r = 0; r < sizes; ++r) mixed = plus(std::move(mixed), densities[r], weights[r]);
      Vector pulls = counts;
      for (Index i = 0; i < judged_; ++i) pulls[i] /= mixed[i];
      for (Index r = 0; r < sizes; ++r) weights[r] *= dot(pulls, densities[r]);
      weights = scaled(weights, 1 / total(weights));
    }
    for (Index i = 0; i < judged_; ++i) tops[i] += std::log(mixed[i]);
    return {std::move(weights), dot(tops, counts) / total(counts)};
  }

  const MatrixView& table_;
  const Layout& layout_;
  const FoldEntries& entries_;
  Context& context_;
  Index judged_;  // The entries by which the sizes are weighed.
  Prior prior_;
  Mixture background_;
  double background_share_;
  std::vector<std::vector<Mixture>> sizes_;  // Then by member.
  std::vector<Vector> held_out_;             // Log densities by size, up to a constant.
};

}  // namespace

TableFit estimate_table(const MatrixView& table, const stats::Amounts& amounts,
                        const std::vector<Index>& levels, const reflection::Bounds& bounds,
                        Context& context) {
  Layout layout = read_columns(table, amounts, levels, bounds, context);
  FoldEntries entries = fold_entries(table, amounts, layout, context);
  std::vector<Mixture> members = Stacking(table, layout, entries, context).run();
  return {Ensemble(std::move(layout), std::move(members)), std::move(entries.folds)};
}

}  // namespace itl::density
