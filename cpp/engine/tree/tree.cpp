#include "engine/tree/tree.hpp"

#include <cmath>
#include <numeric>

#include "infra/sampling.hpp"
#include "infra/simd.hpp"

namespace itl::engine {

Tree::Tree(const Columns& points, bool sorted, const Columns& weights,
           const std::vector<double>& widths, Index leaf_size, Context& context)
    : original_(&points), dims_(points.cols()) {
  const Index n = points.rows();
  while (n / (first_leaf_ + 1) > leaf_size) first_leaf_ = 2 * first_leaf_ + 1;
  const Index nodes = 2 * first_leaf_ + 1;
  ranges_.resize(2 * nodes);
  boxes_.resize(2 * nodes * dims_);
  ranges_[0] = 0;
  ranges_[1] = n;
  Buffer<Index> scratch;
  if (!sorted && first_leaf_ > 0) {
    reordered_ = points;
    order_.resize(n);
    std::iota(order_.begin(), order_.end(), 0);
    scratch.resize(n);
  }
  for (Index first = 0; first < nodes; first = 2 * first + 1) {
    const Index level = first + 1, tasks = std::min<Index>(level, 64), share = level / tasks;
    const double cycles = sorted ? 20.0 * level : 2.0 * n * (dims_ + 2);
    context.parallel_for(tasks, cycles, [&](Index task, int) {
      for (Index node = first + task * share; node < first + (task + 1) * share; ++node) {
        measure(node, sorted);
        if (!is_leaf(node)) split(node, widths, scratch.data());
      }
    });
  }
  positions_ = std::move(scratch);
  for (Index i = 0; i < length(order_); ++i) positions_[order_[i]] = i;
  weigh(weights);
}

void Tree::measure(Index node, bool sorted) {
  const Index first = begin(node), last = end(node);
  double* box = boxes_.data() + 2 * node * dims_;
  for (Index a = 0; a < dims_; ++a) {
    const double* column = points().col(a);
    simd::Vec low = simd::broadcast(column[first]), high = simd::broadcast(column[last - 1]);
    for (Index i = first; !sorted && i < last; i += simd::kLanes) {
      const simd::Mask inside = simd::first_lanes(last - i);
      low = inside ? simd::min(low, simd::load(column + i)) : low;
      high = inside ? simd::max(high, simd::load(column + i)) : high;
    }
    box[a] = simd::smallest(low);
    box[dims_ + a] = simd::largest(high);
  }
}

// Lists the misplaced points of each side without a branch, then swaps them in pairs.
template <class GoesLeft>
Index Tree::partition(Index first, Index last, Index axis, GoesLeft goes_left, Index* scratch) {
  const double* key = reordered_.col(axis);
  Index middle = first;
  for (Index i = first; i < last; ++i) middle += goes_left(key[i]);
  Index *left = scratch + first, *right = scratch + middle, swaps = 0;
  for (Index i = first; i < middle; ++i) {
    left[swaps] = i;
    swaps += !goes_left(key[i]);
  }
  for (Index i = middle, found = 0; found < swaps; ++i) {
    right[found] = i;
    found += goes_left(key[i]);
  }
  const auto swap_all = [&](auto* values) {
    for (Index s = 0; s < swaps; ++s) std::swap(values[left[s]], values[right[s]]);
  };
  for (Index a = 0; a < dims_; ++a) swap_all(reordered_.col(a));
  swap_all(order_.data());
  return middle;
}

void Tree::split(Index node, const std::vector<double>& widths, Index* scratch) {
  const Index first = begin(node), last = end(node), size = last - first;
  Index middle = first + size / 2;
  if (!order_.empty()) {
    const auto span = [&](Index a) { return (upper(node)[a] - lower(node)[a]) / widths[a]; };
    Index axis = 0;
    for (Index a = 1; a < dims_; ++a) axis = span(a) > span(axis) ? a : axis;

    // A sample's median is the pivot; a cut that is too uneven is drawn again.
    constexpr Index kMostSamples = 63;
    const Index samples = size > 2048 ? kMostSamples : 15, slack = size / (size > 2048 ? 16 : 8);
    for (Index low = first, high = last;;) {
      double sample[kMostSamples];
      for (Index s = 0; s < samples; ++s)
        sample[s] = reordered_(low + scattered(s, high - low), axis);
      double* rank = sample + (middle - low) * samples / (high - low);
      std::nth_element(sample, rank, sample + samples);
      const double pivot = *rank;
      Index cut = partition(low, high, axis, [=](double x) { return x < pivot; }, scratch);
      if (cut < middle - slack) {  // Ties with the pivot may go to either side.
        cut = partition(cut, high, axis, [=](double x) { return x <= pivot; }, scratch);
        cut = std::min(cut, middle);
      }
      if (std::abs(cut - middle) <= slack) {
        middle = cut;
        break;
      }
      (cut < middle ? low : high) = cut;
    }
  }
  Index* children = ranges_.data() + 2 * (2 * node + 1);
  children[0] = first;
  children[1] = children[2] = middle;
  children[3] = last;
}

void Tree::weigh(const Columns& weights) {
  const Index n = weights.rows();
  signs_ = order_.empty() ? weights : weights.gather(order_.data(), n);
  log_weights_ = Columns(n, weights.cols());
  heaviest_ = Columns(2 * first_leaf_ + 1, weights.cols());
  for (Index c = 0; c < weights.cols(); ++c) {
    double *logs = log_weights_.col(c), *signs = signs_.col(c);
    for (Index i = 0; i < n; i += simd::kLanes) {
      const simd::Vec weight = simd::load(signs + i), size = simd::abs(weight);
      const simd::Mask tiny = size < 0x1p-1000;  // Lifted, in case they are subnormal.
      const simd::Vec log = simd::log(tiny ? size * 0x1p100 : size) * kLog2E;
      simd::store(logs + i, size > 0 ? (tiny ? log - 100 : log) : simd::broadcast(-kInfinity));
      simd::store(signs + i, weight < 0 ? simd::broadcast(-1) : simd::broadcast(1));
    }
    for (Index node = 2 * first_leaf_; node >= 0; --node) {
      heaviest_(node, c) = is_leaf(node)
                               ? *std::max_element(logs + begin(node), logs + end(node))
                               : std::max(heaviest_(2 * node + 1, c), heaviest_(2 * node + 2, c));
    }
  }
}

}  // namespace itl::engine
