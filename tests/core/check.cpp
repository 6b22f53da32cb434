// A numerical check of the core alone, for compilers, CPUs and sanitizers that Python does not
// suit.
#include <cmath>
#include <cstdio>
#include <random>

#include "bandwidth/select.hpp"
#include "bandwidth/solver/climb.hpp"
#include "engine/kernel_sum.hpp"
#include "measures/dependence/neighbours.hpp"
#include "measures/dependence/pair_information.hpp"
#include "measures/dependence/residual_moments.hpp"
#include "regression/linear/fit.hpp"
#include "zedm/loss.hpp"
#include "zedm/mlp/training.hpp"

namespace {

using namespace itl;
using namespace itl::engine;

Columns normal_rows(Index rows, Index cols) {
  static std::mt19937_64 generator(1);
  std::normal_distribution<double> normal;
  Columns points(rows, cols);
  for (Index i = 0; i < rows; ++i) {
    for (Index a = 0; a < cols; ++a) points(i, a) = normal(generator);
  }
  return points;
}

// Row i's leave-one-out sums of the kernel, and of the kernel times the squared distance.
std::pair<double, double> plain_sums(const Columns& points, Index i, double width) {
  double sum = 0, moment = 0;
  for (Index j = 0; j < points.rows(); ++j) {
    double square = 0;
    for (Index a = 0; a < points.cols(); ++a) square += std::pow(points(i, a) - points(j, a), 2);
    const double kernel = i == j ? 0 : std::exp(-square / (2 * width * width));
    sum += kernel;
    moment += kernel * square;
  }
  return {sum, moment};
}

double error_of_sums(Index dims, double width, Method method) {
  const Columns points = normal_rows(3001, dims);
  std::vector<double> sums(points.rows());
  Context context(2);
  KernelSums(points.view(), {}, {Shape::kScalar, dims, {width}})
      .sums(nullptr, true, false, {method, 1e-11, nullptr}, sums.data(), context);
  double total = 0;
  for (Index i = 0; i < points.rows(); i += 100) {
    total += std::abs(sums[i] / plain_sums(points, i, width).first - 1);
  }
  return total / 31;
}

// How far the solver's width is from a fixed point of eq. 10.
double error_of_selection(Index dims) {
  const Columns points = normal_rows(500, dims);
  bandwidth::Likelihood likelihood(points, {}, {});
  Context context(2);
  const double width =
      climb(likelihood, {Shape::kScalar, dims, {1.0}}, {}, context).history.back().values[0];
  double mean = 0;
  for (Index i = 0; i < points.rows(); ++i) {
    const auto [sum, moment] = plain_sums(points, i, width);
    mean += moment / sum / (points.rows() * dims);
  }
  return std::abs(std::sqrt(mean) / width - 1);
}

// The results of each threaded path besides the sums, on rounded rows that are long enough to
// share.
Vector threaded_results(const Columns& points, const Columns& targets, int threads) {
  const Index n = points.rows();
  Context context(threads);
  bandwidth::Request request;
  request.shape = Shape::kDiagonal;
  Vector results =
      bandwidth::select_robust(points, {}, request, context).climb.history.back().values;
  const MatrixView wide{points.col(0), n - 40, 40, 1, 1};
  results.push_back(
      regression::linear::fit(wide, targets.col(0), nullptr, wide, {0, true, 50, 1e-8}, context)
          .scale);
  Vector gradient(n * points.cols());
  results.push_back(zedm::zedm_loss(points.view(), 1, gradient.data(), context));

  std::vector<std::int64_t> labels(n);
  for (Index i = 0; i < n; ++i) labels[i] = targets(i, 0) > 0;
  const Vector weights(n, 1);
  const zedm::Network network{{40, 16, 1}, zedm::Activation::tanh};
  std::vector<Vector> states(3, Vector(4 * network.parameters(), 0.01));
  std::vector<zedm::Training> trainings;
  for (Vector& state : states) {
    trainings.push_back(
        {{network, {zedm::LossKind::zedm, 2, false, 0}, 0, wide, {}, labels.data(), weights.data()},
         {zedm::SolverKind::adam, 0.01, 4096, 0.1, 1, 0},
         {1, 1, 0},
         state.data(),
         {}});
  }
  train(trainings.back(), context);
  trainings.pop_back();
  train_side_by_side(trainings, context);
  for (const Vector& state : states) results.push_back(total(state));
  return results;
}

Vector dependence_results(const Columns& points, int threads) {
  using namespace measures;
  const Index n = points.rows();
  Context context(threads);
  std::vector<Rank> first(n), second(n);
  for (Index i = 0; i < n; ++i) {
    first[i] = std::lround(1000 + 100 * points(i, 0));
    second[i] = std::lround(1000 + 100 * points(i, 0) + 10 * points(i, 1));
  }
  const std::vector<RankedColumn> columns{
      {first.data(), n, false}, {second.data(), n, false}, {second.data(), n, true}};
  const Index pairs[] = {0, 1, 0, 2, 2, 2};
  Vector results = pair_information(columns, pairs, 3, context);
  const MatrixView some{points.col(0), 3000, 3, 1, 1};
  results.push_back(neighbour_information(some, 1, 1, context).information);
  const Features features(columns, {{}, {{{0, 1}}}, {{{0, 5}}}, {{{1, 2}}}});
  const Design design{features, 2, 1, nullptr, {}};
  results.push_back(residual_moments(design, {}, {}, {{0, 1}, {1, 2}}, context).overlaps(0, 1));
  results.push_back(fitted_features(design, context)(n - 1, 1));
  return results;
}

double difference_between_thread_counts() {
  Columns points = normal_rows(40'000, 2);
  const Columns targets = normal_rows(points.rows(), 1);
  for (Index i = 0; i < points.rows(); ++i) {
    for (Index a : {0, 1}) points(i, a) = std::rint(100 * points(i, a)) / 100;
  }
  return threaded_results(points, targets, 1) != threaded_results(points, targets, 4) ||
         dependence_results(points, 1) != dependence_results(points, 4);
}

}  // namespace

int main() {
  int passed = 0, failed = 0;
  const auto check = [&](const char* name, Index dims, double error, double limit) {
    std::printf("%s, d = %td: error %.1e\n", name, dims, error);
    ++(error < limit ? passed : failed);
  };
  std::printf("instruction set %s, OpenMP %d\n", instruction_set(), openmp_version());
  for (const Index dims : {1, 2, 3, 9}) {
    check("exact sums", dims, error_of_sums(dims, 0.5, Method::kExact), 1e-12);
    check("fast sums, narrow", dims, error_of_sums(dims, 0.02 * dims, Method::kFast), 1e-11);
    check("fast sums, wide", dims, error_of_sums(dims, 3.0, Method::kFast), 1e-11);
    check("selection", dims, error_of_selection(dims), 1e-8);
  }
  check("one thread and four", 2, difference_between_thread_counts(), 0.5);
  std::printf("%d passed, %d failed\n", passed, failed);
  return failed != 0;
}
