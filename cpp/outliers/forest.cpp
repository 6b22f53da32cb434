#include "outliers/forest.hpp"

#include "outliers/tree.hpp"

namespace itl::outliers {
namespace {

std::vector<Index> random_order(Index count, Random& random) {
  std::vector<Index> order = first_indices(count);
  random.shuffle(order);
  return order;
}

// The slots fill an interval over which an even density has the variance 1.
Vector slot_places(const Vector& shares, Random& random) {
  Vector places(shares.size());
  double below = -0.5;
  for (const Index slot : random_order(length(shares), random)) {
    places[slot] = (below + shares[slot] / 2) * std::sqrt(12.0);
    below += shares[slot];
  }
  return places;
}

std::vector<View> draw_views(Index rows, const std::vector<Scale>& scales) {
  const Index columns = length(scales), blocks = ceil_div(columns, kMostWidth);
  const Index width = ceil_div(columns, blocks);
  std::vector<View> views;
  Random random(2);
  for (Index round = 0; round < std::max(kViews / blocks, kLeastRounds); ++round) {
    const std::vector<Index> order = random_order(columns, random);
    for (Index block = 0; block < blocks; ++block) {
      View& view = views.emplace_back();
      for (Index a = 0; a < width; ++a) {
        const Index column = view.columns.emplace_back(order[(block * width + a) % columns]);
        const Vector places = slot_places(scales[column].shares, random);
        view.places.insert(view.places.end(), places.begin(), places.end());
      }
      view.folds = random_order(rows, random);
      for (Index& fold : view.folds) fold %= kFolds;
    }
  }
  return views;
}

Points points_of(const View& view, const std::vector<Scale>& scales, const Columns& codes,
                 bool with_blurs) {
  const Index rows = codes.rows();
  Points points{length(view.columns), std::vector<Cells>(rows),
                std::vector<Cells>(with_blurs ? rows : 0), std::vector<unsigned>(rows, 0)};
  const double* places = view.places.data();
  for (Index a = 0; a < points.width; ++a) {
    const Scale& scale = scales[view.columns[a]];
    for (Index i = 0; i < rows; ++i) {
      const double code = codes(i, view.columns[a]);
      double blur = scale.blur;
      if (std::isnan(code)) {
        points.gaps[i] |= 1u << a;
      } else if (scale.has_levels()) {
        points.places[i][a] = places[static_cast<Index>(code)];
        blur = std::pow(scale.shares[static_cast<Index>(code)], 2);
      } else {
        points.places[i][a] = code;
      }
      if (with_blurs) points.blurs[i][a] = blur;
    }
    places += length(scale.shares);
  }
  return points;
}

// At most about kTreeRows random rows. One of the tree's own fold loses up to kOwnCopies copies.
std::vector<Index> training_rows(const Sample& sample, const View& view, Index fold,
                                 Random& random) {
  const double rate = std::min(1.0, kTreeRows / total(sample.counts));
  std::vector<Index> rows;
  for (Index i = 0; i < sample.size(); ++i) {
    const double count = std::max(sample.counts[i] - (view.folds[i] == fold) * kOwnCopies, 0.0);
    rows.insert(rows.end(), rounded_at_random(count * rate, random), i);
  }
  random.shuffle(rows);
  return rows;
}

}  // namespace

Vector Forest::surprises(const std::vector<Scale>& scales, const Columns& codes,
                         const std::vector<Index>& own) const {
  Vector sums(codes.rows(), 0.0);
  std::vector<Index> chosen;
  for (Index v = 0; v < length(views); ++v) {
    const Points points = points_of(views[v], scales, codes, false);
    for (Index fold = 0; fold < kFolds; ++fold) {
      chosen.clear();
      for (Index i = 0; i < codes.rows(); ++i) {
        if (own[i] == kNewRow || views[v].folds[own[i]] == fold) chosen.push_back(i);
      }
      add_surprises(trees[v * kFolds + fold], points, chosen, sums.data());
    }
  }
  const double rounds = 1.0 * length(views) * length(views[0].columns) / codes.cols();
  for (Index i = 0; i < codes.rows(); ++i) sums[i] /= own[i] == kNewRow ? kFolds * rounds : rounds;
  return sums;
}

Forest grow_forest(const Sample& sample, const std::vector<Scale>& scales, Context& context) {
  const Columns codes = coded(scales, sample.view(), 0, sample.size());
  Forest forest{draw_views(sample.size(), scales), {}};
  const Index views = length(forest.views);
  forest.trees.resize(views * kFolds);
  context.parallel_for(views, 2000.0 * views * sample.size(), [&](Index v, int) {
    const Points points = points_of(forest.views[v], scales, codes, true);
    Random random(3 + v);
    for (Index fold = 0; fold < kFolds; ++fold) {
      const std::vector<Index> rows = training_rows(sample, forest.views[v], fold, random);
      forest.trees[v * kFolds + fold] = grow_tree(points, rows, random);
    }
  });
  return forest;
}

}  // namespace itl::outliers
