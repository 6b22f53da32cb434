// A numerical check of the core alone, for compilers and CPUs on which Python is not at hand.
#include <cmath>
#include <cstdio>
#include <random>

#include "bandwidth/climb.hpp"
#include "engine/kernel_sum.hpp"

namespace {

using namespace itl;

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
  Likelihood likelihood(points, {}, {});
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
  std::printf("%d passed, %d failed\n", passed, failed);
  return failed != 0;
}
