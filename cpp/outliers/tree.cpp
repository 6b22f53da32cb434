#include "outliers/tree.hpp"

#include <array>
#include <numeric>
#include <optional>

namespace itl::outliers {
namespace {

using Covariance = std::array<Cells, kMostWidth>;

// It has the mean 0 and the variance 1.
double standard_draw(Random& random) { return (random.uniform() - 0.5) * std::sqrt(12.0); }

class Grower {
 public:
  Grower(const Points& points, const std::vector<Index>& chosen, Random& random)
      : points_(points), width_(points.width), random_(random), centred_(chosen.size()) {
    for (const Index i : chosen) {
      rows_.push_back({points.places[i], i, points.gaps[i]});
      order_.push_back(length(order_));
      for (unsigned gaps = points.gaps[i]; gaps; gaps &= gaps - 1) {
        rows_.back().places[__builtin_ctz(gaps)] = standard_draw(random);
        has_gaps_ = true;
      }
    }
  }

  Tree run() {
    Covariance identity;
    for (Index a = 0; a < width_; ++a) identity[a][a] = 1;
    const Part all{order_.data(), order_.data() + order_.size()};
    for (Index sweep = 0; has_gaps_ && sweep < kRootSweeps; ++sweep) {
      redraw_gaps(all, fit(all, identity, 1));
    }
    grow(add_node(), all, fit(all, identity, 1), 0);
    return std::move(tree_);
  }

 private:
  struct Row {
    Cells places;  // With the gaps filled.
    Index point;
    unsigned gaps;
  };
  struct Part {
    Index *first, *last;

    Index* begin() const { return first; }
    Index* end() const { return last; }
    Index size() const { return last - first; }
  };
  struct Normal {
    Cells mean;
    Covariance covariance;
  };
  struct Split {
    Index column;
    double cut;
  };

  Index add_node() {
    const Index node = length(tree_.cuts);
    tree_.columns.push_back(0), tree_.children.push_back(node);
    tree_.cuts.push_back(kInfinity), tree_.leaves.push_back(0);
    return node;
  }

  void grow(Index node, Part part, const Normal& normal, Index depth) {
    if (has_gaps_) redraw_gaps(part, normal);
    const auto split =
        part.size() >= kSplitRows && depth < kMostDepth ? draw_split(part) : std::nullopt;
    if (!split) return make_leaf(node, part, normal);
    Index* middle = std::partition(part.first, part.last, [&](Index i) {
      return rows_[i].places[split->column] <= split->cut;
    });
    const Index child = add_node();
    add_node();
    tree_.columns[node] = split->column, tree_.cuts[node] = split->cut;
    tree_.children[node] = child;
    const double prior_rows = kPriorRows + kPriorRowsPerColumn * width_;
    const Part low{part.first, middle}, high{middle, part.last};
    grow(child, low, fit(low, normal.covariance, prior_rows), depth + 1);
    grow(child + 1, high, fit(high, normal.covariance, prior_rows), depth + 1);
  }

  // A random place between two random values of a random column.
  std::optional<Split> draw_split(Part part) {
    const Index count = part.size();
    for (Index tries = 0; tries < 2 * width_; ++tries) {
      const Index column = random_.below(width_), start = random_.below(count);
      const Row& one = rows_[part.first[random_.below(count)]];
      if (one.gaps >> column & 1) continue;
      for (Index k = start; k < start + count; ++k) {
        const Row& other = rows_[part.first[k < count ? k : k - count]];
        const double low = std::min(one.places[column], other.places[column]);
        const double high = std::max(one.places[column], other.places[column]);
        if (other.gaps >> column & 1 || high - low < kTie) continue;
        return Split{column, low + (0.25 + random_.uniform() / 2) * (high - low)};
      }
    }
    return std::nullopt;
  }

  Normal fit(Part part, const Covariance& parent, double prior_rows) {
    const Index count = part.size();
    const double share = 1 / (std::max<Index>(count - 1, 0) + prior_rows);
    Normal normal;
    for (Index b = 0; b < width_; b += kLanes) {
      Vec mean{};
      for (const Index i : part) mean += simd::load(rows_[i].places.at + b);
      mean /= static_cast<double>(std::max<Index>(count, 1));
      simd::store(normal.mean.at + b, mean);
      for (Index k = 0; k < count; ++k) {
        simd::store(centred_[k].at + b, simd::load(rows_[part.first[k]].places.at + b) - mean);
      }
    }
    constexpr Index kRows = 8;  // Of the covariance, which stay in registers.
    for (Index b = 0; b < width_; b += kLanes) {
      for (Index a = 0; a < width_; a += kRows) {
        Vec sums[kRows] = {};
        for (Index k = 0; k < count; ++k) {
          const Vec lanes = simd::load(centred_[k].at + b);
          for (Index r = 0; r < kRows; ++r) sums[r] += centred_[k][a + r] * lanes;
        }
        for (Index r = 0; r < kRows; ++r) {
          const Vec prior = prior_rows * kNarrowing * simd::load(parent[a + r].at + b);
          simd::store(normal.covariance[a + r].at + b, (sums[r] + prior) * share);
        }
      }
    }
    return normal;
  }

  double write_whitening(Part part, const Normal& normal, double* numbers) const {
    Cells added;
    const Whitening shape{nullptr, width_};
    for (const Index i : part) {
      shape.add(1.0 / part.size(), points_.blurs[rows_[i].point].at, added.at);
    }
    for (Index a = 0; a < width_; ++a) added[a] += kRidge * normal.covariance[a][a];
    return whiten(normal.mean, normal.covariance.data(), added, width_, numbers);
  }

  // One sweep of Gibbs' sampler.
  void redraw_gaps(Part part, const Normal& normal) {
    double numbers[(kMostWidth + 1) * kMostWidth];
    write_whitening(part, normal, numbers);
    const Whitening whitening{numbers, width_};
    for (const Index i : part) {
      Row& row = rows_[i];
      if (!row.gaps) continue;
      Cells residuals = whitening.image(row.places);
      for (unsigned gaps = row.gaps; gaps; gaps &= gaps - 1) {
        const double* column = whitening.column(__builtin_ctz(gaps));
        const double variance = 1 / whitening.inner(column, column);
        const double step = std::sqrt(variance) * standard_draw(random_) -
                            variance * whitening.inner(column, residuals.at);
        row.places[__builtin_ctz(gaps)] += step;
        whitening.add(step, column, residuals.at);
      }
    }
  }

  void make_leaf(Index node, Part part, const Normal& normal) {
    const Index leaf = tree_.leaves[node] = length(tree_.costs);
    const Index size = Whitening{nullptr, width_}.size();
    tree_.whitenings.resize((leaf + 1) * size);
    const double log_volume = write_whitening(part, normal, &tree_.whitenings[leaf * size]);
    tree_.costs.push_back(log_volume + std::log((length(rows_) + 1.0) / (part.size() + 1)));
  }

  const Points& points_;
  Index width_;
  Random& random_;
  std::vector<Row> rows_;
  std::vector<Index> order_;
  std::vector<Cells> centred_;
  bool has_gaps_ = false;
  Tree tree_;
};

Whitening whitening_of(const Tree& tree, Index leaf, Index width) {
  return {&tree.whitenings[leaf * Whitening{nullptr, width}.size()], width};
}

Vec student_surprise(Vec squares, Index width) {
  return (kFreedom + width) / 2 * simd::log(1.0 + squares / kFreedom);
}

// The least over the leaves below a node that a point with gaps might lie in.
double least_surprise(const Tree& tree, Index node, const Points& points, Index i, Cells* scratch) {
  const unsigned gaps = points.gaps[i];
  while (tree.children[node] != node) {
    const Index column = tree.columns[node], child = tree.children[node];
    if (gaps >> column & 1) {
      return std::min(least_surprise(tree, child, points, i, scratch),
                      least_surprise(tree, child + 1, points, i, scratch));
    }
    node = child + (points.places[i][column] > tree.cuts[node]);
  }
  const Index leaf = tree.leaves[node];
  const double square =
      whitening_of(tree, leaf, points.width).squared_distance(points.places[i], gaps, scratch);
  return tree.costs[leaf] +
         student_surprise(simd::broadcast(square + __builtin_popcount(gaps)), points.width)[0];
}

}  // namespace

Tree grow_tree(const Points& points, const std::vector<Index>& chosen, Random& random) {
  return Grower(points, chosen, random).run();
}

void add_surprises(const Tree& tree, const Points& points, const std::vector<Index>& chosen,
                   double* sums) {
  std::vector<Index> complete;
  Covariance scratch;
  for (const Index i : chosen) {
    if (points.gaps[i]) {
      sums[i] += least_surprise(tree, 0, points, i, scratch.data());
    } else {
      complete.push_back(i);
    }
  }
  // Several points descend in step, so that no branch depends on a cut.
  for (Index first = 0; first < length(complete); first += kMaxLanes) {
    const Index count = std::min(kMaxLanes, length(complete) - first);
    const Cells* places[kMaxLanes];
    Index nodes[kMaxLanes] = {};
    for (Index k = 0; k < kMaxLanes; ++k) {
      places[k] = &points.places[complete[first + std::min(k, count - 1)]];
    }
    for (Index moved = 1; moved;) {
      moved = 0;
      for (Index k = 0; k < kMaxLanes; ++k) {
        const Index node = nodes[k];
        nodes[k] = tree.children[node] + ((*places[k])[tree.columns[node]] > tree.cuts[node]);
        moved |= nodes[k] - node;
      }
    }
    double squares[kMaxLanes];
    for (Index k = 0; k < kMaxLanes; ++k) {
      squares[k] =
          whitening_of(tree, tree.leaves[nodes[k]], points.width).squared_distance(*places[k]);
    }
    for (Index k = 0; k < kMaxLanes; k += kLanes) {
      simd::store(squares + k, student_surprise(simd::load(squares + k), points.width));
    }
    for (Index k = 0; k < count; ++k) {
      sums[complete[first + k]] += tree.costs[tree.leaves[nodes[k]]] + squares[k];
    }
  }
}

}  // namespace itl::outliers
