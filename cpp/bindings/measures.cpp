#include "bindings/bind.hpp"
#include "measures/column_facts.hpp"
#include "measures/dependence/evidence.hpp"
#include "measures/dependence/neighbours.hpp"
#include "measures/dependence/pair_information.hpp"
#include "measures/dependence/selection/forward.hpp"
#include "measures/dependence/tails.hpp"

namespace itl::bindings {
namespace {

using Ranks = py::array_t<measures::Rank, py::array::c_style>;
using Numbers = py::array_t<Index, py::array::c_style | py::array::forcecast>;

template <class Values>
bool all_within(const Values& values, Index least, Index end) {
  const auto [low, high] = std::minmax_element(values.data(), values.data() + values.size());
  return values.size() == 0 || (least <= *low && *high < end);
}

// `ranks` has one row for each column.
std::vector<measures::RankedColumn> ranked(const Ranks& ranks, const std::vector<bool>& discrete) {
  require(ranks.ndim() == 2 && ranks.size() > 0 && ranks.shape(0) == length(discrete),
          "the ranks do not fit the columns");
  std::vector<measures::RankedColumn> columns;
  for (Index c = 0; c < ranks.shape(0); ++c) {
    columns.push_back({ranks.data(c), ranks.shape(1), discrete[c]});
  }
  return columns;
}

void rank_rows(const Array& values, const Numbers& order, Ranks ranks) {
  const Index n = values.size();
  require(order.size() == n && ranks.size() == n, "the order does not fit the rows");
  require(n <= measures::kMostRankedRows, "dependence is measured on at most 2**29 rows");
  measures::Rank* out = ranks.mutable_data();
  const WithoutGil released;
  measures::rank_rows(values.data(), order.data(), n, out);
}

Array normal_scores(const Ranks& ranks) {
  const std::vector<measures::RankedColumn> columns =
      ranked(ranks, std::vector<bool>(ranks.shape(0)));
  Array scores({ranks.shape(0), ranks.shape(1)});
  double* out = scores.mutable_data();
  run_released(1, py::none(), [&](Context& context) {
    const measures::NormalScores normal(columns[0].rows);
    for (const measures::RankedColumn& column : columns) {
      context.checkpoint();
      const std::vector<measures::Rank> below = measures::rows_below(column);
      out = std::transform(column.ranks, column.ranks + column.rows, out,
                           [&](Index rank) { return normal.over(below[rank], below[rank + 1]); });
    }
  });
  return scores;
}

py::array pair_information(const Ranks& ranks, const std::vector<bool>& discrete,
                           const Numbers& pairs, int threads, py::handle progress) {
  const std::vector<measures::RankedColumn> columns = ranked(ranks, discrete);
  require(all_within(pairs, 0, length(columns)), "a pair names no column");
  return array_of(run_released(threads, progress, [&](Context& context) {
    return measures::pair_information(columns, pairs.data(), pairs.size() / 2, context);
  }));
}

// The last column is the target.
py::dict select_columns(const Ranks& ranks, const std::vector<bool>& discrete, Index least,
                        Index most, int threads, py::handle progress) {
  std::vector<measures::RankedColumn> columns = ranked(ranks, discrete);
  const measures::RankedColumn target = columns.back();
  columns.pop_back();
  require(!columns.empty() && least <= most && most <= length(columns),
          "there are too few columns");
  const measures::Selection found = run_released(threads, progress, [&](Context& context) {
    return measures::select_columns(columns, target, least, most, context);
  });
  return record("order"_a = array_of(found.order), "gains"_a = array_of(found.gains));
}

py::dict neighbour_information(const StridedArray& points, Index x_columns, Index y_columns,
                               int threads, py::handle progress) {
  const MatrixView view = view_of(points);
  require(view.rows > 0 && x_columns > 0 && y_columns > 0 && x_columns + y_columns <= view.cols,
          "the groups do not fit the columns");
  const measures::NeighbourEstimate found = run_released(threads, progress, [&](Context& context) {
    return measures::neighbour_information(view, x_columns, y_columns, context);
  });
  return record("information"_a = found.information, "untied"_a = found.untied);
}

Array array_by_column(const Columns& matrix) {
  Array result({matrix.cols(), matrix.rows()});
  for (Index c = 0; c < matrix.cols(); ++c) {
    std::copy_n(matrix.col(c), matrix.rows(), result.mutable_data(c));
  }
  return result;
}

template <class Pair>
std::vector<Pair> pairs_in(const Numbers& numbers) {
  std::vector<Pair> pairs;
  for (Index k = 0; k + 1 < numbers.size(); k += 2) {
    pairs.push_back({numbers.data()[k], numbers.data()[k + 1]});
  }
  return pairs;
}

// The fields of Python's `Design`, which keep the arrays alive.
struct DesignFields {
  explicit DesignFields(py::handle design)
      : ranks(design.attr("ranks").cast<Ranks>()),
        strata(design.attr("strata").cast<Ranks>()),
        columns(ranked(ranks, design.attr("discrete").cast<std::vector<bool>>())),
        regressors(design.attr("regressors").cast<Index>()),
        rough(design.attr("rough").cast<Index>()),
        sloped(design.attr("sloped").cast<std::vector<Index>>()) {
    const auto factors = pairs_in<measures::Factor>(design.attr("features").cast<Numbers>());
    features.resize(factors.size() / measures::kMostFactors);
    require(0 <= rough && rough < regressors && regressors < length(features),
            "the regressors do not fit");
    for (const Index k : sloped) require(0 < k && k < regressors, "a slope names no regressor");
    require((strata.size() == 0 || strata.size() == rows()) && all_within(strata, 0, rows()),
            "the strata do not fit the rows");
    for (Index f = 0; f < length(features); ++f) {
      std::copy_n(&factors[f * measures::kMostFactors], measures::kMostFactors,
                  features[f].begin());
    }
    first_stratum = strata.size() ? strata.data() : nullptr;
  }

  Index rows() const { return columns[0].rows; }
  measures::Design design() const {
    return {{columns, features}, regressors, rough, first_stratum, sloped};
  }

  Ranks ranks, strata;
  std::vector<measures::RankedColumn> columns;
  std::vector<measures::Feature> features;
  Index regressors, rough;
  std::vector<Index> sloped;
  const measures::Rank* first_stratum;
};

py::array fitted_features(py::handle design, int threads) {
  const DesignFields fields(design);
  return array_by_column(run_released(threads, py::none(), [&](Context& context) {
    return measures::fitted_features(fields.design(), context);
  }));
}

py::dict residual_features(py::handle design, int threads) {
  const DesignFields fields(design);
  const measures::Residuals found = run_released(threads, py::none(), [&](Context& context) {
    return measures::residual_features(fields.design(), context);
  });
  return record("residuals"_a = array_by_column(found.values), "freedom"_a = found.freedom);
}

py::dict evidence(py::handle design, const Numbers& sampled, const Numbers& products,
                  const Numbers& ranges, const Array& weights, const Array& design_effects,
                  int threads, py::handle progress) {
  const DesignFields fields(design);
  const std::vector<Index> sample(sampled.data(), sampled.data() + sampled.size());
  require(all_within(sampled, 0, fields.rows()), "the sample does not fit the rows");
  const auto modulations = pairs_in<measures::Modulation>(products);
  const auto feature_blocks = pairs_in<measures::FeatureBlock>(ranges);
  const Index residuals = length(fields.features) - fields.regressors + length(modulations);
  require(all_within(ranges, 0, residuals + 1), "the feature blocks do not fit the features");
  const MatrixView shares = view_of(weights);
  require(shares.rows + shares.cols == length(feature_blocks) &&
              weights.size() <= measures::kMostStatistics,
          "the weights do not fit the feature blocks");
  require(design_effects.size() == 3 * weights.size(), "the design effects do not fit the weights");
  std::vector<measures::DesignEffect> effects;
  for (const double* own = design_effects.data(); length(effects) < weights.size(); own += 3) {
    effects.push_back({own[0], own[1], own[2]});
  }
  const measures::Evidence found = run_released(threads, progress, [&](Context& context) {
    const measures::ResidualMoments moments =
        measures::residual_moments(fields.design(), sample, modulations, feature_blocks, context);
    return measures::weigh_evidence(moments, feature_blocks, fields.rows(), shares, effects);
  });
  return record("statistic"_a = found.statistic, "pvalue"_a = found.pvalue);
}

}  // namespace

void bind_measures(py::module_ module) {
  module.def("describe", [](const py::array_t<double, py::array::f_style>& ascending) {
    require(ascending.size() > 0, "there are no rows");
    const measures::ColumnFacts facts = measures::describe(view_of(ascending));
    return record("medians"_a = array_of(facts.medians),
                  "deviations"_a = array_of(facts.deviations), "is_tied"_a = facts.is_tied,
                  "least_widths"_a = array_of(facts.least_widths));
  });
  module.def("atoms", [](const Array& ascending) {
    require(ascending.size() > 0, "there are no rows");
    return array_of(run_released(1, py::none(), [&](Context& context) {
      return measures::atoms_of({ascending.data(), ascending.data() + ascending.size()}, context);
    }));
  });
  module.attr("apart") = measures::kApart;
  module.attr("most_factors") = measures::kMostFactors;
  module.attr("normal_score") = measures::kNormalScore;
  module.def("rank_rows", rank_rows, "values"_a, "order"_a, py::arg("ranks").noconvert());
  module.def("normal_scores", normal_scores);
  module.def("pair_information", pair_information);
  module.def("select_columns", select_columns);
  module.def("neighbour_information", neighbour_information);
  module.def("fitted_features", fitted_features);
  module.def("residual_features", residual_features);
  module.def("evidence", evidence);
}

}  // namespace itl::bindings
