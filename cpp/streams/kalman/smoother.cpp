#include "streams/kalman/smoother.hpp"

#include "infra/eigen.hpp"
#include "stats/decompositions.hpp"

namespace itl::streams::kalman {

void smooth_backwards(const StateSpace& model, const Steps& steps, Index states,
                      const Vector& jumps, Context& context) {
  using Matrix = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  using Given = Eigen::Map<const Matrix>;
  const Index n = states;
  Matrix noise(n, n), transition(n, n), moved(n, n), predicted(n, n), gain(n, n), rest(n, n),
      product(n, n);
  Eigen::VectorXd expected(n), units(n);
  Columns correlations(n, n);
  Vector right(n);
  for (Index next = steps.count - 1; next > 0; --next) {
    if (next % std::max<Index>(1, 4096 / (n * n)) == 0) context.checkpoint();
    Eigen::Map<Eigen::VectorXd> state(steps.state + (next - 1) * n, n);
    Eigen::Map<Matrix> covariance(steps.covariance + (next - 1) * n * n, n, n);
    const Given later(steps.covariance + next * n * n, n, n);
    noise = Given(model.process_noise[next], n, n);
    if (model.process_factor.data) noise *= *model.process_factor[next];
    if (model.move) {
      model.move(next, state.data(), expected.data(), transition.data());
    } else {
      transition = Given(model.transition[next], n, n);
      expected.noalias() = transition.lazyProduct(state);
    }
    if (model.shift.data) expected += Eigen::Map<const Eigen::VectorXd>(model.shift[next], n);

    // The gain is P Fᵀ (F P Fᵀ + Q)⁻¹. In the states' own units, a trace of damping serves any
    // singular prediction.
    moved.noalias() = transition.lazyProduct(covariance);
    predicted = noise + moved.lazyProduct(transition.transpose());
    for (Index j = 0; j < n; ++j) {
      const double added = jumps[next * n + j] * predicted(j, j);
      noise(j, j) += added;
      predicted(j, j) += added;
    }
    units = (predicted.diagonal().array() > 0).select(predicted.diagonal().array().rsqrt(), 0);
    for (Index j = 0; j < n; ++j) {
      for (Index i = 0; i < n; ++i)
        correlations(i, j) = i == j ? 1 : units[i] * predicted(i, j) * units[j];
    }
    const stats::Cholesky factor(correlations, 1e-15);
    for (Index j = 0; j < n; ++j) {
      for (Index i = 0; i < n; ++i) right[i] = units[i] * moved(i, j);
      right = factor.solve(std::move(right));
      for (Index i = 0; i < n; ++i) gain(j, i) = right[i] * units[i];
    }

    expected = Eigen::Map<const Eigen::VectorXd>(steps.state + next * n, n) - expected;
    state += gain.lazyProduct(expected);
    // Joseph's form: a sum of two positive terms.
    rest = Matrix::Identity(n, n) - gain.lazyProduct(transition);
    product.noalias() = rest.lazyProduct(covariance);
    predicted.noalias() = product.lazyProduct(rest.transpose());
    moved = noise + later;
    product.noalias() = gain.lazyProduct(moved);
    predicted += product.lazyProduct(gain.transpose());
    covariance = 0.5 * (predicted + predicted.transpose());
  }
}

}  // namespace itl::streams::kalman
