#include "measures/dependence/residual_moments.hpp"

#include <numeric>

#include "infra/eigen.hpp"
#include "stats/decompositions.hpp"

namespace itl::measures {
namespace {

using Matrix = Eigen::MatrixXd;

constexpr Index kFeatureRows = 256, kMostParts = 8, kPairedBlock = 64;
constexpr Index kMostSummed = 1 << 23;  // Numbers, in all parts of a sum.
constexpr double kRidge = 1e-9;         // Relative to each regressor's own square.

auto matrix_in(const Columns& columns) {
  return Eigen::Map<const Matrix, 0, Eigen::OuterStride<>>(columns.col(0), columns.rows(),
                                                           columns.cols(), {columns.stride()});
}

Columns columns_of(const Matrix& matrix) {
  return Columns(MatrixView{matrix.data(), matrix.rows(), matrix.cols(), 1, matrix.rows()});
}

std::vector<Index> block_of(const Features& features, Index block) {
  std::vector<Index> rows(std::min(kFeatureRows, features.rows() - block * kFeatureRows));
  std::iota(rows.begin(), rows.end(), block * kFeatureRows);
  return rows;
}

// What add(block, sums) adds for all blocks, in a fixed order.
template <class Add>
Matrix sum_blocks(Index blocks, Index rows, Index cols, double cycles, Context& context, Add add) {
  std::vector<Matrix> parts(std::min({blocks, kMostParts, ceil_div(kMostSummed, rows * cols)}));
  context.parallel_for(length(parts), cycles, [&](Index part, int) {
    parts[part].setZero(rows, cols);
    for (Index block = part; block < blocks; block += length(parts)) {
      context.checkpoint();
      add(block, parts[part]);
    }
  });
  for (Index part = 1; part < length(parts); ++part) parts[0] += parts[part];
  return std::move(parts[0]);
}

// To the lower half only.
void add_gram(const Eigen::Ref<const Matrix>& rows, Eigen::Ref<Matrix> sums) {
  sums.selfadjointView<Eigen::Lower>().rankUpdate(rows.transpose());
}

// Each stratum's own constant and slopes. Taking them off every feature equals regressing on the
// strata's indicators and on those times each sloped regressor, in linear time.
class StratumFits {
 public:
  StratumFits(const Design& design, Context& context) : strata_(design.strata) {
    if (!strata_) return;
    add_term(design.features, 0, context);
    for (const Index regressor : design.sloped) add_term(design.features, regressor, context);
  }

  Index further_coefficients() const {
    Index count = strata_ ? -1 : 0;
    for (const Term& term : terms_) count += (term.shares > 0).count();
    return count;
  }

  double leverage(Index row, double n) const {
    double sum = strata_ ? -1 / n : 0;
    for (const Term& term : terms_)
      sum += term.shares[strata_[row]] * std::pow(term.values[row], 2);
    return sum;
  }

  double at(Index row, Index feature) const {
    double sum = 0;
    for (const Term& term : terms_) sum += term.slopes(feature, strata_[row]) * term.values[row];
    return sum;
  }

  Columns centred(Columns values, const std::vector<Index>& rows) const {
    for (const Term& term : terms_) {
      for (Index i = 0; i < length(rows); ++i) {
        const double *slopes = &term.slopes(0, strata_[rows[i]]), value = term.values[rows[i]];
        for (Index f = 0; f < values.cols(); ++f) values(i, f) -= slopes[f] * value;
      }
    }
    return values;
  }

 private:
  struct Term {
    Eigen::VectorXd values;  // Of a regressor, less its fit by the earlier terms.
    Matrix slopes;           // A column for each stratum.
    Eigen::ArrayXd shares;   // One over the stratum's squared values, or 0 if they vanish.
  };

  void add_term(const Features& features, Index regressor, Context& context) {
    const Index n = features.rows(), count = *std::max_element(strata_, strata_ + n) + 1;
    Term term{Eigen::VectorXd(n), Matrix::Zero(features.size(), count), {}};
    Eigen::ArrayXd squares = Eigen::ArrayXd::Zero(count);
    for (Index block = 0; block * kFeatureRows < n; ++block) {
      context.checkpoint();
      const std::vector<Index> rows = block_of(features, block);
      const Columns made = features.at(rows);
      const auto values = matrix_in(made);
      for (Index i = 0; i < length(rows); ++i) {
        const double value = term.values[rows[i]] = values(i, regressor) - at(rows[i], regressor);
        term.slopes.col(strata_[rows[i]]) += value * values.row(i).transpose();
        squares[strata_[rows[i]]] += value * value;
      }
    }
    term.shares = (squares > kRidge).select(squares.inverse(), 0);
    term.slopes *= term.shares.matrix().asDiagonal();
    term.slopes.row(0).setZero();  // The constant stays, as the ridge's yardstick.
    terms_.push_back(std::move(term));
  }

  const Rank* strata_;
  std::vector<Term> terms_;
};

struct LeastSquares {
  LeastSquares(const Design& given, Context& context) : strata(given, context) {
    const Features& features = given.features;
    const Index n = features.rows(), size = features.size();
    const Index regressors = given.regressors, others = size - regressors;
    // Products with each regressor, and in two more columns, squares and plain sums.
    const auto add = [&](Index block, Matrix& sums) {
      const std::vector<Index> rows = block_of(features, block);
      Columns made = features.at(rows);
      sums.col(regressors) += matrix_in(made).colwise().squaredNorm().transpose();
      sums.col(regressors + 1) += matrix_in(made).colwise().sum().transpose();
      made = strata.centred(std::move(made), rows);
      const auto values = matrix_in(made);
      add_gram(values.leftCols(regressors), sums.topLeftCorner(regressors, regressors));
      sums.bottomLeftCorner(others, regressors).noalias() +=
          values.rightCols(others).transpose() * values.leftCols(regressors);
    };
    const Matrix means = sum_blocks(ceil_div(n, kFeatureRows), size, regressors + 2,
                                    n * size * (2 + 0.1 * regressors), context, add) /
                         n;
    const Eigen::ArrayXd squares = means.col(regressors);
    const Eigen::ArrayXd variances = squares - means.col(regressors + 1).array().square();
    scales = (variances > kRidge * squares + 1e-24).select(variances.rsqrt(), 0);
    scales[0] = 1;

    const auto scaling = scales.head(regressors).asDiagonal();
    const Matrix design = scaling * means.topLeftCorner(regressors, regressors) * scaling;
    const stats::Cholesky factor(columns_of(design), kRidge);
    const Columns inverse = factor.inverse_transposed();
    const Matrix root = matrix_in(inverse).triangularView<Eigen::Upper>();
    rank = regressors + strata.further_coefficients() - factor.damping() * root.squaredNorm();
    whitening = scaling * root;
    // The factor is triangular, so each whitened regressor is orthogonal to those before it.
    const Matrix whitened = means.bottomLeftCorner(others, regressors) * whitening;
    slopes = whitening * whitened.transpose();
    rough = std::sqrt(n) * scales.tail(others).asDiagonal() * whitened.rightCols(given.rough);
    rough_rank = given.rough - factor.damping() * root.rightCols(given.rough).squaredNorm();
  }

  // Of features that `strata` has centred, each scaled by its own standard deviation.
  Matrix residuals(const Columns& centred) const {
    const auto values = matrix_in(centred);
    Matrix left = values.rightCols(slopes.cols());
    left.noalias() -= values.leftCols(slopes.rows()) * slopes;
    left *= scales.tail(slopes.cols()).asDiagonal();
    return left;
  }

  StratumFits strata;
  Eigen::VectorXd scales;  // To unit variance; 0 for a feature that does not vary.
  Matrix whitening, slopes;
  Matrix rough;  // Each feature's coordinates along the rough regressors.
  double rank, rough_rank;
};

// Fills a column for each feature block by add(column, first, count), building on the feature block
// before if it can.
template <class Add>
Matrix by_feature_block(Index rows, const std::vector<FeatureBlock>& feature_blocks, Add add) {
  Matrix sums = Matrix::Zero(rows, length(feature_blocks));
  for (Index s = 0; s < length(feature_blocks); ++s) {
    const bool extends = s > 0 && feature_blocks[s - 1].begin == feature_blocks[s].begin &&
                         feature_blocks[s - 1].end <= feature_blocks[s].end;
    if (extends) sums.col(s) = sums.col(s - 1);
    const Index first = extends ? feature_blocks[s - 1].end : feature_blocks[s].begin;
    add(sums.col(s), first, feature_blocks[s].end - first);
  }
  return sums;
}

Matrix squared_lengths(const Matrix& residuals, const std::vector<FeatureBlock>& feature_blocks) {
  return by_feature_block(residuals.rows(), feature_blocks,
                          [&](auto sums, Index first, Index count) {
                            for (Index f = first; f < first + count; ++f)
                              sums += residuals.col(f).cwiseAbs2();
                          });
}

Matrix pair_squares(const Matrix& residuals, const std::vector<FeatureBlock>& feature_blocks,
                    Context& context) {
  const Index m = residuals.rows(), count = length(feature_blocks);
  std::vector<std::pair<Index, Index>> blocks;
  for (Index top = 0; top < m; top += kPairedBlock) {
    for (Index left = 0; left <= top; left += kPairedBlock) blocks.emplace_back(top, left);
  }
  const auto add = [&](Index block, Matrix& sums) {
    const auto [top, left] = blocks[block];
    const auto down = residuals.middleRows(top, std::min(kPairedBlock, m - top));
    const auto across = residuals.middleRows(left, std::min(kPairedBlock, m - left));
    const bool is_own = top == left;
    Matrix kernels = by_feature_block(
        down.rows() * across.rows(), feature_blocks, [&](auto flat, Index f, Index k) {
          Eigen::Map<Matrix> kernel(flat.data(), down.rows(), across.rows());
          kernel.noalias() += down.middleCols(f, k) * across.middleCols(f, k).transpose();
          if (is_own) kernel.diagonal().setZero();
        });
    kernels = kernels.cwiseAbs2() * (is_own ? 1 : std::sqrt(2.0));
    add_gram(kernels, sums);
  };
  return sum_blocks(length(blocks), count, count, 0.2 * m * m * residuals.cols(), context, add)
      .selfadjointView<Eigen::Lower>();
}

// A modulated residual is taken to miss as much as the plain one.
Matrix rough_overlaps(const Matrix& rough, const std::vector<Modulation>& modulations,
                      const std::vector<FeatureBlock>& feature_blocks) {
  const Index count = length(feature_blocks), m = rough.cols();
  Matrix all(rough.rows() + length(modulations), m);
  all.topRows(rough.rows()) = rough;
  for (Index k = 0; k < length(modulations); ++k) {
    all.row(rough.rows() + k) = rough.row(modulations[k].residual);
  }
  const Matrix kernels =
      by_feature_block(m * m, feature_blocks, [&](auto flat, Index first, Index size) {
        const auto own = all.middleRows(first, size);
        Eigen::Map<Matrix>(flat.data(), m, m).noalias() += own.transpose() * own;
      });
  Matrix overlaps = Matrix::Zero(count, count);
  if (m > 0) add_gram(kernels, overlaps);
  return overlaps.selfadjointView<Eigen::Lower>();
}

}  // namespace

Columns fitted_features(const Design& design, Context& context) {
  const LeastSquares fit(design, context);
  const Index n = design.features.rows(), regressors = design.regressors;
  Columns fitted(n, fit.slopes.cols(), 0.0);
  context.parallel_for(ceil_div(n, kFeatureRows), 3.0 * n * regressors, [&](Index block, int) {
    const std::vector<Index> rows = block_of(design.features, block);
    const Columns values = fit.strata.centred(design.features.at(rows), rows);
    for (Index c = 0; c < fitted.cols(); ++c) {
      double* out = fitted.col(c) + block * kFeatureRows;
      // Whole vectors, so that equal rows get equal values wherever they stand.
      for (Index i = 0; i < values.rows(); i += simd::kLanes) {
        simd::Vec sum = {};
        for (Index r = 0; r < regressors; ++r)
          sum += fit.slopes(r, c) * simd::load(values.col(r) + i);
        simd::store_first(out + i, sum, values.rows() - i);
      }
      for (Index i = 0; i < values.rows(); ++i) out[i] += fit.strata.at(rows[i], regressors + c);
    }
  });
  return fitted;
}

Residuals residual_features(const Design& design, Context& context) {
  const LeastSquares fit(design, context);
  const Index n = design.features.rows();
  Matrix residuals(n, fit.slopes.cols());
  const double cycles = 3.0 * n * design.features.size();
  context.parallel_for(ceil_div(n, kFeatureRows), cycles, [&](Index block, int) {
    const std::vector<Index> rows = block_of(design.features, block);
    residuals.middleRows(rows[0], length(rows)) =
        fit.residuals(fit.strata.centred(design.features.at(rows), rows));
  });
  return {columns_of(residuals), n - fit.rank};
}

ResidualMoments residual_moments(const Design& design, const std::vector<Index>& sample,
                                 const std::vector<Modulation>& modulations,
                                 const std::vector<FeatureBlock>& feature_blocks,
                                 Context& context) {
  const Features& features = design.features;
  const Index n = features.rows(), others = features.size() - design.regressors;
  const Index size = others + length(modulations), count = length(feature_blocks);
  const LeastSquares fit(design, context);
  const auto residuals_at = [&](const std::vector<Index>& rows) {
    const Columns made = features.at(rows);
    const auto values = matrix_in(made);
    Matrix residuals =
        design.strata ? fit.residuals(fit.strata.centred(made, rows)) : fit.residuals(made);
    residuals.conservativeResize(Eigen::NoChange, size);
    for (Index k = 0; k < length(modulations); ++k) {
      const auto [residual, regressor] = modulations[k];
      residuals.col(others + k) =
          fit.scales[regressor] * residuals.col(residual).cwiseProduct(values.col(regressor));
    }
    return residuals;
  };
  // The Gram matrices of the residuals and of their squared lengths, then for each feature block
  // the sums of its residuals and of their squares, weighted by those lengths, then the lengths'
  // cubes.
  const Index of_lengths = size, of_values = size + count, of_squares = of_values + count;
  const Index of_cubes = of_squares + count;
  const auto add = [&](Index block, Matrix& sums) {
    const Matrix residuals = residuals_at(block_of(features, block));
    const Matrix lengths = squared_lengths(residuals, feature_blocks);
    add_gram(residuals, sums.topLeftCorner(size, size));
    add_gram(lengths, sums.block(0, of_lengths, count, count));
    for (Index s = 0; s < count; ++s) {
      for (Index f = feature_blocks[s].begin; f < feature_blocks[s].end; ++f) {
        sums(f, of_values + s) += lengths.col(s).dot(residuals.col(f));
        sums(f, of_squares + s) += lengths.col(s).dot(residuals.col(f).cwiseAbs2());
      }
      sums(s, of_cubes) += lengths.col(s).array().cube().sum();
    }
  };
  const double cycles = n * features.size() * (2 + 0.1 * features.size());
  const Matrix sums = sum_blocks(ceil_div(n, kFeatureRows), std::max(size, count), of_cubes + 1,
                                 cycles, context, add);
  const Matrix gram = sums.topLeftCorner(size, size).selfadjointView<Eigen::Lower>();

  ResidualMoments moments;
  moments.regressors = fit.rank;
  moments.rough = fit.rough_rank;
  moments.rough_overlaps = columns_of(rough_overlaps(fit.rough, modulations, feature_blocks));
  moments.overlaps = Columns(count, count);
  moments.diagonals =
      columns_of(sums.block(0, of_lengths, count, count).selfadjointView<Eigen::Lower>());
  const auto between = [&](const FeatureBlock& s, const FeatureBlock& t) {
    return gram.block(s.begin, t.begin, s.end - s.begin, t.end - t.begin);
  };
  for (Index s = 0; s < count; ++s) {
    context.checkpoint();
    const Matrix own = between(feature_blocks[s], feature_blocks[s]);
    moments.traces.push_back(own.trace());
    moments.cubes.push_back((own * own).cwiseProduct(own).sum());
    const auto weighted = [&](Index first) {
      return sums.col(first + s).segment(feature_blocks[s].begin, own.rows());
    };
    const Eigen::VectorXd eigenvalues =
        own.rowwise().squaredNorm().array() / (own.diagonal().array() + kRidge);
    moments.diagonal_cubes.push_back(sums(s, of_cubes));
    moments.lopsidedness.push_back(weighted(of_values).squaredNorm());
    moments.weighted_squares.push_back(weighted(of_squares).dot(eigenvalues));
    for (Index t = 0; t < count; ++t) {
      moments.overlaps(s, t) = between(feature_blocks[s], feature_blocks[t]).squaredNorm();
    }
  }
  if (!sample.empty()) {
    const Matrix residuals = residuals_at(sample),
                 lengths = squared_lengths(residuals, feature_blocks);
    const Eigen::ArrayXXd products = (lengths.transpose() * lengths).array().max(1e-150);
    moments.pair_squares =
        columns_of(pair_squares(residuals, feature_blocks, context).array() / products.square());
    const Columns centred = fit.strata.centred(features.at(sample), sample);
    Eigen::ArrayXd leverages =
        (matrix_in(centred).leftCols(design.regressors) * fit.whitening).rowwise().squaredNorm() /
        n;
    for (Index i = 0; i < length(sample); ++i) leverages[i] += fit.strata.leverage(sample[i], n);
    const Matrix restored = lengths.array().colwise() / (1 - leverages).max(1e-6);
    moments.restoring = columns_of((lengths.transpose() * restored).array() / products);
  }
  return moments;
}

}  // namespace itl::measures
