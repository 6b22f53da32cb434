// Products of polynomials of the ranks. They are made a block of rows at a time, and never stored.
#pragma once

#include <array>
#include <optional>

#include "infra/buffer.hpp"
#include "measures/dependence/ranks.hpp"

namespace itl::measures {

// Legendre's polynomial of a column's rank, as a mean over the ranks that a tie spans. For a
// discrete column, the centred indicator of rank `degree` - 1. Degree 0 is the constant.
struct Factor {
  Index column, degree;
};
inline constexpr Index kNormalScore = -1;  // In place of a degree.
inline constexpr Index kMostFactors = 4;
using Feature = std::array<Factor, kMostFactors>;  // Their product.

class Features {
 public:
  Features(std::vector<RankedColumn> columns, std::vector<Feature> features);

  Index rows() const { return columns_[0].rows; }
  Index size() const { return length(features_); }
  Columns at(const std::vector<Index>& rows) const;

 private:
  Columns basis(Index column, const std::vector<Index>& rows) const;

  std::vector<RankedColumn> columns_;
  std::vector<Feature> features_;
  std::vector<std::vector<Rank>> below_;
  std::vector<Index> degrees_;  // The highest of each column.
  std::optional<NormalScores> normal_;
};

}  // namespace itl::measures
