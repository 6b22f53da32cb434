#include "zedm/mlp/training.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <stdexcept>
#include <utility>

#include "infra/eigen.hpp"
#include "infra/random.hpp"
#include "zedm/mlp/objective.hpp"
#include "zedm/mlp/sparse_layer.hpp"

namespace itl::zedm {
namespace {

// The solvers work on aligned copies of the caller's state: Eigen rounds the unaligned ends of an
// array differently, which would make the result depend on an address.
using Stored = Eigen::Map<Eigen::ArrayXd>;
using AdamState = std::array<Eigen::ArrayXd, 4>;

constexpr double kRateGrowth = 1.2;
constexpr double kRateCut = 0.2;
constexpr double kHighestRate = 1e100;
// A relative change in the objective that rounding could hide.
constexpr double kResolution = 1e-13;

constexpr double kMeanDecay = 0.9;
constexpr double kSquareDecay = 0.999;
constexpr double kEpsilon = 1e-8;
// Added to each gradient, so that a dead unit's weights and moments never become subnormal.
constexpr double kGradientFloor = 1e-30;
// The average covers about the last quarter of the steps, and at most the last 2,000.
constexpr double kAverageSpan = 4;
constexpr double kLeastAverageShare = 1.0 / 2000;
constexpr Index kNoiseOffsets = 2048;

void require_finite(bool finite) {
  if (!finite) {
    throw std::invalid_argument("training diverged: lower learning_rate_init, or scale the inputs");
  }
}

// Records the objective after each epoch, and says when to stop.
class History {
 public:
  explicit History(Training& training) : stopping_(training.stopping), values_(training.curve) {}

  bool finished() const {
    return length(values_) >= stopping_.epochs || stalled_ >= stopping_.patience;
  }

  void record(double value, bool may_stall = true) {
    require_finite(std::isfinite(value));
    values_.push_back(value);
    ++stalled_;
    if (!may_stall || value < (1 - stopping_.tol) * best_) best_ = value, stalled_ = 0;
  }

 private:
  const Stopping& stopping_;
  std::vector<double>& values_;
  double best_ = kInfinity;
  Index stalled_ = 0;
};

// Nearly normal values, as sums of four uniform ones. A row takes a run from a random offset,
// which costs one random number instead of one for each input.
std::vector<double> noise_pool(Index columns, double deviation, Random random) {
  std::vector<double> pool(kNoiseOffsets + columns);
  for (double& value : pool) {
    const std::uint64_t bits = random.next();
    const auto sum = (bits & 0xFFFF) + (bits >> 16 & 0xFFFF) + (bits >> 32 & 0xFFFF) + (bits >> 48);
    value = (static_cast<double>(sum) / 0xFFFF - 2) * (std::sqrt(3.0) * deviation);
  }
  return pool;
}

double average_share(Index steps) {
  return std::max(kAverageSpan / (steps + kAverageSpan - 1), kLeastAverageShare);
}

void adam_step(const Solver& solver, const Eigen::ArrayXd& gradient, AdamState& state) {
  const auto step = static_cast<double>(solver.steps);
  auto& [average, iterate, mean, square] = state;
  const double correction = std::sqrt(1 - std::pow(kSquareDecay, step));
  const double rate = solver.rate * correction / (1 - std::pow(kMeanDecay, step));
  mean += (1 - kMeanDecay) * (gradient + kGradientFloor - mean);
  square += (1 - kSquareDecay) * ((gradient + kGradientFloor).square() - square);
  iterate -= rate * mean / (square.sqrt() + kEpsilon * correction);
  average += (iterate - average) * average_share(solver.steps);
}

void train_adaptive_rate(Training& training, Context& context) {
  const Problem& problem = training.problem;
  double& rate = training.solver.rate;
  Objective objective(problem, problem.inputs.rows, context);
  const Index rows = length(objective.rows()), size = problem.network.parameters();
  std::vector<Tile> tiles;
  for (Index first = 0; first < rows; first += kTileRows) {
    objective.load(&objective.rows()[first], nullptr, std::min(kTileRows, rows - first),
                   tiles.emplace_back(problem.inputs.cols));
  }
  const auto tile_at = [&](Index first, Tile&) -> Tile& { return tiles[first / kTileRows]; };

  Eigen::ArrayXd current = Stored(training.state, size);
  Eigen::ArrayXd gradient(size), trial(size), trial_gradient(size);
  double value = objective.evaluate(current.data(), rows, tile_at, gradient.data());
  History history(training);
  bool warming_up = true;  // Until a step fails, slow progress only means that the rate is low.
  while (!history.finished()) {
    const bool visible = rate * gradient.square().sum() > kResolution * value;
    trial = current - rate * gradient;
    const double trial_value =
        objective.evaluate(trial.data(), rows, tile_at, trial_gradient.data());
    const bool better = trial_value < value;
    if (better) {
      current.swap(trial);
      gradient.swap(trial_gradient);
      value = trial_value;
    }
    const bool failed = visible && !better;
    rate = std::min(rate * (failed ? kRateCut : kRateGrowth), kHighestRate);
    warming_up = warming_up && !failed && rate < kHighestRate;
    history.record(value, !warming_up);
  }
  Stored(training.state, size) = current;
}

void train_adam(Training& training, Context& context) {
  Solver& solver = training.solver;
  const Network& whole = training.problem.network;
  const bool is_sparse = training.problem.sparse.rows > 0;
  Problem problem = training.problem;  // Adam's part of it.
  if (is_sparse) problem.network = whole.after_products();
  Objective objective(problem, solver.batch_rows, context);
  const Index rows = length(objective.rows()), size = problem.network.parameters();
  const Index batch_rows = std::min(solver.batch_rows, rows);
  const Index batches = ceil_div(rows, batch_rows);
  const bool noisy = solver.noise > 0;
  std::vector<double> pool;
  if (noisy) pool = noise_pool(whole.inputs(), solver.noise, Random(solver.seed));
  std::vector<Index> order(rows);
  std::vector<const double*> noise(batch_rows);
  Eigen::ArrayXd gradient(size);
  const auto stored = [&](Index k) {
    return Stored(training.state + (k + 1) * whole.parameters() - size, size);
  };
  AdamState state;
  for (Index k = 0; k < length(state); ++k) state[k] = stored(k);
  std::optional<SparseLayer> sparse;
  std::vector<Tile> products;  // Of a whole batch, since their gradient outlives its evaluation.
  if (is_sparse) {
    sparse.emplace(training.problem, objective.rows(), solver.rate, training.state);
    products.resize(ceil_div(batch_rows, kTileRows), Tile(whole.sizes[1]));
  }
  const auto products_of = [&](Index i) {
    return products[i / kTileRows].inputs.by_row().row(i % kTileRows);
  };
  History history(training);
  while (!history.finished()) {
    // Seeding by the step count makes two calls of one epoch equal to one call of two.
    Random random(Random(solver.seed + solver.steps).next());
    for (Index i = 0; i < rows; ++i) {
      order[i] = objective.rows()[i];
      std::swap(order[i], order[random.below(i + 1)]);
    }
    double total = 0, average_kept = 1;
    // Batches are of nearly equal size, since a short last one would take a full step on few rows.
    for (Index batch = 0; batch < batches; ++batch) {
      const Index begin = rows * batch / batches, count = rows * (batch + 1) / batches - begin;
      for (Index i = 0; noisy && i < count; ++i) noise[i] = &pool[random.below(kNoiseOffsets)];
      const auto tile_at = [&](Index first, Tile& scratch) -> Tile& {
        const Index end = std::min(first + kTileRows, count);
        for (Index i = first; sparse && i < end; ++i) {
          sparse->multiply(order[begin + i], noise[i], products_of(i));
        }
        Tile& tile = sparse ? products[first / kTileRows] : scratch;
        objective.load(&order[begin + first], noisy ? &noise[first] : nullptr, end - first, tile);
        return tile;
      };
      total += count * objective.evaluate(state[1].data(), count, tile_at, gradient.data());
      ++solver.steps;
      adam_step(solver, gradient, state);
      average_kept *= 1 - average_share(solver.steps);
      for (Index i = 0; sparse && i < count; ++i) {
        if (i % 1024 == 1023) context.checkpoint();
        sparse->step(order[begin + i], noise[i], products_of(i), 1 / objective.mean_weight());
      }
    }
    history.record(total / rows + (sparse ? sparse->finish_epoch(1 - average_kept) : 0));
  }
  for (Index k = 0; k < length(state); ++k) {
    require_finite(state[k].allFinite());
    stored(k) = state[k];
  }
}

}  // namespace

void train(Training& training, Context& context) {
  training.solver.kind == SolverKind::adam ? train_adam(training, context)
                                           : train_adaptive_rate(training, context);
}

void train_side_by_side(std::vector<Training>& trainings, Context& context) {
  double cycles = 0;
  for (const Training& training : trainings) {
    const Problem& problem = training.problem;
    cycles += row_cycles(problem.network) * problem.inputs.rows * training.stopping.epochs;
  }
  context.parallel_for(length(trainings), cycles, [&](Index task, int) {
    Context alone(1, [&](double) { context.checkpoint(); });
    train(trainings[task], alone);
  });
}

}  // namespace itl::zedm
