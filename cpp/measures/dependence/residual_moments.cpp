#include "measures/dependence/residual_moments.hpp"

#include "infra/eigen.hpp"
// After the above, which sets Eigen up.
#include <Eigen/Cholesky>

namespace itl::measures {
namespace {

using Matrix = Eigen::MatrixXd;

constexpr Index kBlockRows = 256, kMostParts = 8, kPairedRows = 1024, kPairBlock = 64;
constexpr double kRidge = 1e-9;  // Relative to each regressor's own square.

class FeatureMaker {
 public:
  FeatureMaker(const std::vector<RankedColumn>& columns, const std::vector<Feature>& features)
      : columns_(columns), features_(features), degrees_(columns.size(), 0) {
    for (const RankedColumn& column : columns) below_.push_back(rows_below(column));
    for (const Feature& feature : features) {
      for (const auto& [c, degree] : feature) degrees_[c] = std::max(degrees_[c], degree);
    }
  }

  template <class RowAt>
  Matrix at(Index count, RowAt row_at) const {
    std::vector<Eigen::ArrayXXd> bases;
    for (Index c = 0; c < length(columns_); ++c) bases.push_back(basis(c, count, row_at));
    Matrix values = Matrix::Ones(count, length(features_));
    for (Index f = 0; f < values.cols(); ++f) {
      for (const auto& [c, degree] : features_[f]) {
        if (degree > 0) values.col(f).array() *= bases[c].col(degree - 1);
      }
    }
    return values;
  }

 private:
  template <class RowAt>
  Eigen::ArrayXXd basis(Index c, Index count, RowAt row_at) const {
    const std::vector<Rank>& below = below_[c];
    const double n = below.back();
    Eigen::ArrayXXd values(count, degrees_[c]);
    Eigen::ArrayXd ranks(count), low(count), high(count);
    for (Index i = 0; i < count; ++i) {
      const Rank rank = columns_[c].ranks[row_at(i)];
      ranks[i] = rank, low[i] = (2 * below[rank] - n) / n, high[i] = (2 * below[rank + 1] - n) / n;
    }
    if (columns_[c].is_discrete) {
      for (Index level = 0; level < values.cols(); ++level) {
        values.col(level) = (ranks == level).cast<double>() - (below[level + 1] - below[level]) / n;
      }
      return values;
    }
    // P_k's mean is the divided difference of (P_{k+1} - P_{k-1}) / (2k + 1). Bonnet's recursion
    // gives those differences directly, with no cancellation in a narrow interval.
    Eigen::ArrayXd at_low = low, at_low_before = Eigen::ArrayXd::Ones(count);
    Eigen::ArrayXd slope = Eigen::ArrayXd::Ones(count), slope_before = Eigen::ArrayXd::Zero(count);
    for (Index k = 1; k <= values.cols(); ++k) {
      const double rise = (2 * k + 1.0) / (k + 1), fall = k / (k + 1.0);
      values.col(k - 1) = (high * slope + at_low - slope_before) * (1.0 / (k + 1));
      slope_before += (2 * k + 1.0) * values.col(k - 1);
      at_low_before = rise * low * at_low - fall * at_low_before;
      slope.swap(slope_before), at_low.swap(at_low_before);
    }
    return values;
  }

  const std::vector<RankedColumn>& columns_;
  const std::vector<Feature>& features_;
  std::vector<std::vector<Rank>> below_;
  std::vector<Index> degrees_;
};

// The Gram matrix of the rows that block(b) returns for each b, added in a fixed order.
template <class Block>
Matrix gram_of(Index blocks, Index size, double cycles, Context& context, Block block) {
  std::vector<Matrix> parts(std::min(blocks, kMostParts));
  context.parallel_for(length(parts), cycles, [&](Index part, int) {
    parts[part].setZero(size, size);
    for (Index b = part; b < blocks; b += length(parts)) {
      context.checkpoint();
      const Matrix rows = block(b);
      parts[part].selfadjointView<Eigen::Lower>().rankUpdate(rows.transpose());
    }
  });
  for (Index part = 1; part < length(parts); ++part) parts[0] += parts[part];
  return parts[0].selfadjointView<Eigen::Lower>();
}

// Fills a column for each view by add(column, features), building on the view before if it can.
template <class Add>
Matrix by_view(Index rows, const std::vector<View>& views, Add add) {
  Matrix sums = Matrix::Zero(rows, length(views));
  for (Index s = 0; s < length(views); ++s) {
    const bool extends =
        s > 0 && views[s - 1].begin == views[s].begin && views[s - 1].end <= views[s].end;
    if (extends) sums.col(s) = sums.col(s - 1);
    const Index first = extends ? views[s - 1].end : views[s].begin;
    add(sums.col(s), first, views[s].end - first);
  }
  return sums;
}

Matrix squared_lengths(const Matrix& residuals, const std::vector<View>& views) {
  return by_view(residuals.rows(), views, [&](auto sums, Index first, Index count) {
    for (Index f = first; f < first + count; ++f) sums += residuals.col(f).cwiseAbs2();
  });
}

Matrix pair_squares(const Matrix& residuals, const std::vector<View>& views, Context& context) {
  const Index m = residuals.rows(), side = ceil_div(m, kPairBlock);
  std::vector<std::pair<Index, Index>> blocks;
  for (Index a = 0; a < side; ++a) {
    for (Index b = 0; b <= a; ++b) blocks.emplace_back(a * kPairBlock, b * kPairBlock);
  }
  const double cycles = 0.2 * m * m * residuals.cols();
  const Matrix sums = gram_of(length(blocks), length(views), cycles, context, [&](Index b) {
    const auto [top, left] = blocks[b];
    const auto down = residuals.middleRows(top, std::min(kPairBlock, m - top));
    const auto across = residuals.middleRows(left, std::min(kPairBlock, m - left));
    const bool is_own = top == left;
    Matrix kernels = by_view(down.rows() * across.rows(), views, [&](auto flat, Index f, Index k) {
      Eigen::Map<Matrix> kernel(flat.data(), down.rows(), across.rows());
      kernel.noalias() += down.middleCols(f, k) * across.middleCols(f, k).transpose();
      if (is_own) kernel.diagonal().setZero();
    });
    kernels = kernels.cwiseAbs2() * (is_own ? 1 : std::sqrt(2.0));
    return kernels;
  });
  const Matrix lengths = squared_lengths(residuals, views);
  return sums.array() / (lengths.transpose() * lengths).array().square().max(1e-300);
}

Columns columns_of(const Matrix& matrix) {
  return Columns(MatrixView{matrix.data(), matrix.rows(), matrix.cols(), 1, matrix.rows()});
}

}  // namespace

ResidualMoments residual_moments(const std::vector<RankedColumn>& columns,
                                 const std::vector<Feature>& features, Index regressors,
                                 const std::vector<View>& views, Context& context) {
  const Index n = columns[0].rows, size = length(features), tested = size - regressors;
  const Index blocks = ceil_div(n, kBlockRows), count = length(views);
  const FeatureMaker maker(columns, features);
  const auto block = [&](Index b) {
    const Index first = b * kBlockRows;
    return maker.at(std::min(kBlockRows, n - first), [=](Index i) { return first + i; });
  };
  const Matrix gram = gram_of(blocks, size, n * size * (3 + 0.1 * size), context, block);

  const Eigen::ArrayXd squares = gram.diagonal().tail(tested) / n;
  const Eigen::ArrayXd variances = squares - (gram.col(0).tail(tested).array() / n).square();
  const Eigen::VectorXd scales = (variances > kRidge * squares + 1e-24).select(variances.rsqrt(), 0);
  const Matrix design = gram.topLeftCorner(regressors, regressors);
  Matrix damped = design;
  damped.diagonal() = damped.diagonal().array() * (1 + kRidge) + 1e-20;
  const Eigen::LLT<Matrix> factor(damped);
  const Matrix explained =
      factor.matrixL().solve(gram.topRightCorner(regressors, tested) * scales.asDiagonal());
  const Matrix slopes = factor.matrixU().solve(explained);
  const Matrix left = scales.asDiagonal() * gram.bottomRightCorner(tested, tested) *
                          scales.asDiagonal() - explained.transpose() * explained;
  const auto residuals = [&](const Matrix& values) -> Matrix {
    return values.rightCols(tested) * scales.asDiagonal() - values.leftCols(regressors) * slopes;
  };

  ResidualMoments moments{factor.solve(design).trace(), {}, {}, Columns(count, count), {}, {}};
  const auto between = [&](const View& s, const View& t) {
    return left.block(s.begin, t.begin, s.end - s.begin, t.end - t.begin);
  };
  for (Index s = 0; s < count; ++s) {
    context.checkpoint();
    const Matrix own = between(views[s], views[s]);
    moments.traces.push_back(own.trace());
    moments.cubes.push_back((own * own).cwiseProduct(own).sum());
    for (Index t = 0; t < count; ++t) {
      moments.overlaps(s, t) = between(views[s], views[t]).squaredNorm();
    }
  }
  moments.diagonals =
      columns_of(gram_of(blocks, count, n * size * (3 + 0.2 * regressors), context,
                         [&](Index b) { return squared_lengths(residuals(block(b)), views); }));
  if (regressors > 1) {
    const Index paired = std::min(n, kPairedRows);
    const Matrix sample = residuals(maker.at(paired, [=](Index i) { return i * n / paired; }));
    moments.pair_squares = columns_of(pair_squares(sample, views, context));
  }
  return moments;
}

}  // namespace itl::measures
