// Judges rows at a coarse scale and a fine one.
#pragma once

#include "outliers/anchors.hpp"
#include "outliers/forest.hpp"

namespace itl::outliers {

inline constexpr Index kScores = 2;

struct Model {
  Sample sample;
  std::vector<Scale> scales;
  std::vector<Index> anchors;
  Forest forest;
};

// The table has at least one row, and NaN for its gaps.
Model fit(const MatrixView& table, const std::vector<bool>& discrete, Context& context);

class Detector {
 public:
  explicit Detector(Model model)
      : model_(std::move(model)), anchors_(model_.sample, model_.scales, model_.anchors) {}

  const Model& model() const { return model_; }

  // Writes kScores numbers for each row, which are higher for an odder one: the log distance,
  // and the forest's -log density plus kMarginalShare of the log density of independent columns.
  // A row of the sample is judged without itself.
  void judge(const MatrixView& table, double* out, Context& context) const;

 private:
  Model model_;
  Anchors anchors_;
};

}  // namespace itl::outliers
