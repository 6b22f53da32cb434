#include "stats/decompositions.hpp"

#include <cmath>
#include <stdexcept>

#include "infra/eigen.hpp"

#include <Eigen/Cholesky>
#include <Eigen/Eigenvalues>

namespace itl::stats {
namespace {

using Matrix = Eigen::Ref<Eigen::MatrixXd>;

constexpr double kLeastDamping = 1e-16, kDampingGrowth = 100;
constexpr Index kInverseBand = 32;

Matrix as_matrix(const Columns& x) {
  return Eigen::Map<Eigen::MatrixXd, 0, Eigen::OuterStride<>>(
      const_cast<double*>(x.col(0)), x.rows(), x.cols(), Eigen::OuterStride<>(x.stride()));
}

}  // namespace

Cholesky::Cholesky(const Columns& matrix, double damping) {
  for (Index c = 0; c < matrix.cols(); ++c) largest_ = std::max(largest_, std::abs(matrix(c, c)));
  for (;; damping = std::max(kDampingGrowth * damping, kLeastDamping), definite_ = false) {
    damping_ = damping * largest_;
    if (!(damping_ < kInfinity)) throw std::invalid_argument("the fit overflows float64");
    factor_ = matrix;
    Matrix factor = as_matrix(factor_);
    factor.diagonal().array() += damping_;
    if (Eigen::LLT<Matrix>(factor).info() == Eigen::Success && factor.diagonal().allFinite()) break;
  }
}

Vector Cholesky::solve(Vector right) const {
  const Matrix factor = as_matrix(factor_);
  Eigen::Map<Eigen::VectorXd> values(right.data(), length(right));
  factor.triangularView<Eigen::Lower>().solveInPlace(values);
  factor.transpose().triangularView<Eigen::Upper>().solveInPlace(values);
  return right;
}

Columns Cholesky::inverse_transposed() const {
  Columns inverse(factor_.rows(), factor_.cols());
  Matrix result = as_matrix(inverse);
  result.setIdentity();
  const Matrix factor = as_matrix(factor_);
  // A band of rows is 0 to the left of its diagonal.
  for (Index first = 0; first < factor.rows(); first += kInverseBand) {
    const Index rest = factor.rows() - first;
    const Matrix corner = as_matrix(factor_).bottomRightCorner(rest, rest);
    Matrix band = result.block(first, first, std::min(kInverseBand, rest), rest);
    corner.transpose().triangularView<Eigen::Upper>().solveInPlace<Eigen::OnTheRight>(band);
  }
  return inverse;
}

Columns Cholesky::inverse() const {
  const Columns half = inverse_transposed();
  Columns whole(half.rows(), half.cols());
  as_matrix(whole).noalias() = as_matrix(half) * as_matrix(half).transpose();
  return whole;
}

double quadratic_form(const Columns& matrix, const std::vector<Index>& places,
                      const Vector& values) {
  double sum = 0;
  for (Index a = 0; a < length(places); ++a) {
    const double* column = matrix.col(places[a]);
    double inner = column[places[a]] * values[a] / 2;
    for (Index b = 0; b < a; ++b) inner += column[places[b]] * values[b];
    sum += 2 * inner * values[a];
  }
  return sum;
}

LeastSquares least_squares(const Columns& design, const Vector& y, const Vector& weights) {
  using Values = Eigen::Map<const Eigen::VectorXd>;
  const Matrix x = as_matrix(design);
  const Values targets(y.data(), length(y)), w(weights.data(), length(weights));
  Columns gram(x.cols(), x.cols());
  Vector sums(x.cols());
  for (Index a = 0; a < x.cols(); ++a) {
    sums[a] = x.col(a).cwiseProduct(w).dot(targets);
    for (Index b = 0; b <= a; ++b) gram(a, b) = gram(b, a) = x.col(a).cwiseProduct(w).dot(x.col(b));
  }
  const Vector solution = Cholesky(gram).solve(sums);
  return {solution, w.dot((targets - x * Values(solution.data(), x.cols())).cwiseAbs2())};
}

SemidefiniteFactor semidefinite_factor(const Vector& matrix, Index size) {
  Vector units(size);
  Columns correlations(size, size, 0.0);
  for (Index a = 0; a < size; ++a) {
    units[a] = std::sqrt(std::max(matrix[a * (size + 1)], 0.0));
    for (Index b = 0; b < a; ++b) {
      const double correlation = matrix[a * size + b] / units[a] / units[b];
      correlations(a, b) = std::isfinite(correlation) ? correlation : 0;
    }
    correlations(a, a) = 1;
  }
  const Cholesky factor(correlations, 0);
  Vector lower(size * size, 0.0);
  for (Index a = 0; a < size; ++a) {
    for (Index b = 0; b <= a; ++b) lower[a * size + b] = units[a] * factor(a, b);
  }
  return {std::move(lower), factor.is_definite()};
}

Spectrum spectrum_of(const MatrixView& matrix) {
  Spectrum spectrum{{}, Columns(matrix)};
  Matrix vectors = as_matrix(spectrum.vectors);
  const Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> solver(vectors);
  spectrum.values.assign(solver.eigenvalues().begin(), solver.eigenvalues().end());
  vectors = solver.eigenvectors();
  return spectrum;
}

}  // namespace itl::stats
