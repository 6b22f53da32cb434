#include "streams/kalman/smoother.hpp"

#include "infra/eigen.hpp"
#include "stats/decompositions.hpp"

namespace itl::streams {

std::optional<Vector> without_abandoned(const Steps& steps, const History& history) {
  std::optional<Vector> kept;
  const Index size = length(history.innovations), sensors = size / std::max<Index>(steps.count, 1);
  for (Index i = 0; i < sensors; ++i) {
    const Innovation* later = nullptr;  // The next that was not taken on trust.
    bool abandoned = false;
    for (Index step = steps.count - 1; step >= 0; --step) {
      const Innovation& seen = history.innovations[step * sensors + i];
      const bool trusted = later && later->is_far_surer_than(seen.variance);
      if (seen.present && !trusted) {
        later = &seen;
        abandoned = abandoned && seen.is_surprising();
      } else if (seen.present && abandoned) {
        if (!kept) kept.emplace(steps.measurements, steps.measurements + size);
        (*kept)[step * sensors + i] = std::numeric_limits<double>::quiet_NaN();
      }
      abandoned = abandoned || (history.jumped[step] && (trusted || !seen.present));
    }
  }
  return kept;
}

void smooth_backwards(const StateSpace& model, const Steps& steps, Index states,
                      const std::vector<bool>& jumped, Context& context) {
  using Matrix = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  using Given = Eigen::Map<const Matrix>;
  const Index n = states;
  Matrix transition(n, n), moved(n, n), predicted(n, n), gain(n, n), rest(n, n), product(n, n);
  Eigen::VectorXd expected(n), units(n);
  Columns correlations(n, n);
  Vector right(n);
  for (Index next = steps.count - 1; next > 0; --next) {
    if (next % std::max<Index>(1, 4096 / (n * n)) == 0) context.checkpoint();
    if (jumped[next]) continue;
    Eigen::Map<Eigen::VectorXd> state(steps.state + (next - 1) * n, n);
    Eigen::Map<Matrix> covariance(steps.covariance + (next - 1) * n * n, n, n);
    const Given noise(model.process_noise[next], n, n),
        later(steps.covariance + next * n * n, n, n);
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

}  // namespace itl::streams
