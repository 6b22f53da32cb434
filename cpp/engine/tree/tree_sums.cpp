#include "engine/tree/tree_sums.hpp"

#include <cmath>
#include <optional>

#include "engine/cost.hpp"
#include "engine/pair_loop.hpp"
#include "engine/tree/far_field.hpp"

namespace itl::engine {
namespace {

// A node is expanded whole only while the kernel falls by less than 2^this across it. Most of a
// deeper one is negligible, which descending finds out.
constexpr double kDeepestExpansion = 150;

// Walks the tree for a batch of targets. Each target goes to the nearer child first, and skips a
// node once n times the node's largest possible term is below rtol / 4 of its sum so far.
class Walk {
 public:
  Walk(const Tree& tree, const WeightColumn& weights, const Query& query, double rtol,
       Context& context)
      : tree_(tree),
        weights_(weights),
        query_(query),
        context_(context),
        loop_(query),
        dims_(loop_.dims()),
        terms_(length(query.terms)),
        margin_(std::log2(4 * tree.points().rows() / rtol)) {
    if (dims_ <= FarField::kMostDims && rtol > 0) far_field_.emplace(query, rtol);
  }

  RowBlock run(const Columns& targets, const Index* rows, Index count) {
    points_.resize(count * dims_);
    own_.resize(count);
    sums_ = Columns(count, terms_, 0.0);
    exponents_.assign(count + kMaxLanes, -kInfinity);
    bars_.assign(count, std::log2(query_.floor) - margin_);
    reserve_stack(count);
    for (Index i = 0; i < count; ++i) {
      for (Index a = 0; a < dims_; ++a) points_[i * dims_ + a] = targets(rows[i], a);
      own_[i] = query_.leave_one_out ? tree_.position(rows[i]) : -1;
      stack_[i].target = i;
    }
    visit(0, 0, count, count);
    return {count, 0, rows, weights_.index, sums_.col(0), sums_.stride(), exponents_.data()};
  }

 private:
  struct Entry {
    Index target;
    double bound[2];  // log2 of the largest term that each child of the node can hold.
    bool right_first;
  };

  const double* point(Index target) const { return points_.data() + target * dims_; }

  void reserve_stack(Index size) {
    if (length(stack_) < size) stack_.resize(2 * size);
  }

  // Fills in the bounds of the entries for the nodes `left` and `left` + 1. D = 0 means any.
  template <int D>
  ITL_INLINE void bound_children(Index left, Entry* entries, Index count) const {
    const Index dims = D ? D : dims_;
    const double *boxes = tree_.lower(left), *scales = loop_.scales(), *points = points_.data();
    const double heaviest[] = {tree_.heaviest(left, weights_.index),
                               tree_.heaviest(left + 1, weights_.index)};
    for (Entry* entry = entries; entry < entries + count; ++entry) {
      double bounds[] = {heaviest[0], heaviest[1]};
      for (Index a = 0; a < dims; ++a) {
        const double y = points[entry->target * dims + a];
        for (int side : {0, 1}) {
          const double low = boxes[2 * side * dims + a], high = boxes[(2 * side + 1) * dims + a];
          const double above = y > low ? y : low,
                       gap = (y - (above < high ? above : high)) * scales[a];
          bounds[side] -= gap * gap;
        }
      }
      entry->bound[0] = bounds[0];
      entry->bound[1] = bounds[1];
      // The order matters only to a target whose sum the node may yet raise much. The others stay
      // together, in lists long enough for full groups and for expansions.
      entry->right_first = (bounds[1] > bounds[0]) & (bounds[1] > bars_[entry->target] + margin_);
    }
  }

  // The targets are stack_[first, last). Lists for the children are stacked from `free` on.
  void visit(Index node, Index first, Index last, Index free) {
    if (far_field_ && try_far_field(node, first, last, free)) return;
    if (tree_.is_leaf(node)) return add_directly(node, first, last);
    const Index left = 2 * node + 1, count = last - first;
    reserve_stack(free + count);
    if (dims_ == 1) {
      bound_children<1>(left, &stack_[first], count);
    } else if (dims_ == 2) {
      bound_children<2>(left, &stack_[first], count);
    } else {
      bound_children<0>(left, &stack_[first], count);
    }
    const auto descend = [&](int side, auto is_due) {
      Entry* const stack = stack_.data();
      const double* bars = bars_.data();
      Index top = free;
      for (const Entry* entry = stack + first; entry < stack + last; ++entry) {
        const Index target = entry->target;
        stack[top].target = target;
        top += is_due(*entry) & (entry->bound[side] > bars[target]);
      }
      if (top > free) visit(left + side, free, top, top);
    };
    descend(0, [](const Entry& entry) { return !entry.right_first; });
    descend(1, [](const Entry&) { return true; });
    descend(0, [](const Entry& entry) { return entry.right_first; });
  }

  // Makes 2^exponent the target's unit, if it is larger than the present one.
  void raise_unit(Index target, double exponent) {
    if (exponent <= exponents_[target]) return;
    if (exponents_[target] > -kInfinity) {
      const double shrink = simd::exp2(simd::broadcast(exponents_[target] - exponent))[0];
      for (Index t = 0; t < terms_; ++t) sums_(target, t) *= shrink;
    }
    exponents_[target] = exponent;
  }

  // The unit is never above the sum of magnitudes, and an unsigned sum is that sum.
  void raise_bar(Index target) {
    const double sum = weights_.is_signed ? 1 : std::max(sums_(target, 0), 1.0);
    std::uint64_t bits;
    std::memcpy(&bits, &sum, sizeof bits);
    const double whole_log2 = static_cast<double>(bits >> 52) - 1023;
    bars_[target] = std::max(bars_[target], exponents_[target] + whole_log2 - margin_);
  }

  void spend(Index pairs) {
    if ((unchecked_pairs_ += pairs * (dims_ + terms_)) < 10'000'000) return;
    unchecked_pairs_ = 0;
    context_.checkpoint();
  }

  void add_directly(Index node, Index first, Index last) {
    for (Index j = tree_.begin(node); j < tree_.end(node); j += kTile) {
      const Tile tile(tree_.points(), j, std::min(j + kTile, tree_.end(node)));
      const bool weighted = weights_.values;
      const double* logs = weighted ? tree_.log_weights(weights_.index) + j : PairLoop::zeros();
      const double* signs = weighted ? tree_.signs(weights_.index) + j : PairLoop::ones();
      for_each_group(last - first, [&](Index offset, auto size) {
        constexpr int R = decltype(size)::value;
        const Entry* group = &stack_[first + offset];
        Accumulators into{signs, {}, sums_.stride()};
        for (int r = 0; r < R; ++r) {
          loop_.set_target(r, point(group[r].target), 1);
          into.rows[r] = &sums_(group[r].target, 0);
        }
        loop_.compute<R, true, false>(tile);
        for (int r = 0; r < R; ++r) raise_kernel(r, group[r].target, j, tile.count, logs);
        loop_.reduce<R, false>(tile, into);
        for (int r = 0; r < R; ++r) raise_bar(group[r].target);
        spend(R * tile.count);
      });
    }
  }

  // Turns one row of exponents into weighted kernel values, in the target's unit.
  ITL_INLINE void raise_kernel(int r, Index target, Index first, Index count, const double* logs) {
    const double* exponents = loop_.exponents(r);
    double* kernel = loop_.kernel(r);
    const simd::Vec nothing = simd::broadcast(-kInfinity);
    const Index own = own_[target] - first;
    simd::Vec top = nothing;
    for (Index j = 0; j < count; j += simd::kLanes) {
      simd::Vec term = simd::load(exponents + j) + simd::load(logs + j);
      if (j + simd::kLanes > count) term = simd::first_lanes(count - j) ? term : nothing;
      if (j <= own && own < j + simd::kLanes) term[own - j] = -kInfinity;
      simd::store(kernel + j, term);
      top = simd::max(top, term);
    }
    if (simd::lanes_set(top > exponents_[target])) raise_unit(target, simd::largest(top));
    const double unit = std::max(exponents_[target], std::numeric_limits<double>::lowest());
    for (Index j = 0; j < count; j += simd::kLanes) {
      simd::store(kernel + j, simd::exp2(simd::load(kernel + j) - unit));
    }
  }

  // Handles the node by an expansion, or by halving the targets until one fits. Returns false if
  // it is better to descend.
  bool try_far_field(Index node, Index first, Index last, Index free) {
    const Index count = last - first, begin = tree_.begin(node), end = tree_.end(node);
    if (!far_field_pays(count, end - begin, dims_)) return false;
    Extent near, far{};
    std::fill_n(near.lower, dims_, kInfinity);
    std::fill_n(near.upper, dims_, -kInfinity);
    std::copy_n(tree_.lower(node), dims_, far.lower);
    std::copy_n(tree_.upper(node), dims_, far.upper);
    // Targets that are among the node's sources cannot be left out of its expansion.
    const auto outsiders = std::partition(
        &stack_[first], &stack_[first] + count,
        [&](const Entry& e) { return own_[e.target] < begin || own_[e.target] >= end; });
    if (const Index middle = outsiders - stack_.data(); middle < last) {
      if (!far_field_pays(middle - first, end - begin, dims_)) return false;
      return visit_parts(node, first, middle, last, free);
    }
    for (Index e = first; e < last; ++e) {
      for (Index a = 0; a < dims_; ++a) {
        near.lower[a] = std::min(near.lower[a], point(stack_[e].target)[a]);
        near.upper[a] = std::max(near.upper[a], point(stack_[e].target)[a]);
      }
    }
    const FarField::Fit fit = far_field_->fit(near, far);
    if (!(fit.depth * kLog2E <= kDeepestExpansion)) return false;
    if (fit.is_accurate) {
      add_far_field(node, first, last, near, far);
      return true;
    }
    // Halving one side doubles the work on the other's points, so the more numerous is halved.
    if (count < end - begin && !fit.targets_too_wide) return false;
    const Index middle = first + count / 2;
    std::nth_element(&stack_[first], &stack_[middle], &stack_[first] + count,
                     [&](const Entry& a, const Entry& b) {
                       return point(a.target)[fit.worst_axis] < point(b.target)[fit.worst_axis];
                     });
    return visit_parts(node, first, middle, last, free);
  }

  bool visit_parts(Index node, Index first, Index middle, Index last, Index free) {
    visit(node, first, middle, free);
    visit(node, middle, last, free);
    return true;
  }

  void add_far_field(Index node, Index first, Index last, const Extent& near, const Extent& far) {
    const bool weighted = weights_.values;
    far_field_->expand(near, far, tree_.points(), tree_.begin(node), tree_.end(node),
                       weighted ? tree_.log_weights(weights_.index) : nullptr,
                       weighted ? tree_.signs(weights_.index) : nullptr, context_);
    for (; first < last; first += FarField::kBatch) {
      const Index count = std::min(FarField::kBatch, last - first);
      for (Index i = 0; i < count; ++i) far_field_->set_target(i, point(stack_[first + i].target));
      const RowBlock part = far_field_->evaluate(count);
      for (Index i = 0; i < count; ++i) {
        const Index target = stack_[first + i].target;
        raise_unit(target, part.exponents[i]);
        const double scale = simd::exp2(simd::broadcast(part.exponents[i] - exponents_[target]))[0];
        for (Index t = 0; t < terms_; ++t) sums_(target, t) += scale * part.term(t)[i];
        raise_bar(target);
      }
      spend(count * kTile);
    }
  }

  const Tree& tree_;
  const WeightColumn& weights_;
  const Query& query_;
  Context& context_;
  PairLoop loop_;
  Index dims_, terms_;
  double margin_;
  std::optional<FarField> far_field_;
  Index unchecked_pairs_ = 0;

  // By target of the batch.
  Buffer<double> points_;  // Row-major.
  Buffer<Index> own_;
  Columns sums_;  // In units of 2^exponent.
  Buffer<double> exponents_;
  Buffer<double> bars_;  // Nodes whose bound is not above this are skipped.
  Buffer<Entry> stack_;
};

}  // namespace

void tree_sums(const Tree& tree, const Columns& targets, const Buffer<Index>& rows,
               const WeightColumn& weights, const Query& query, double rtol, Sink& sink,
               Context& context) {
  const Index count = length(rows), n = tree.points().rows(), dims = targets.cols();
  // Each batch expands the sources anew, so expansions need a bounded number of batches.
  const bool expands = dims <= FarField::kMostDims && !tree.is_leaf(0);
  const Index batch =
      std::clamp<Index>(ceil_div(count, 24), tree.is_leaf(0) ? 8 : 64, expands ? count + 64 : 256);
  const Index tasks = ceil_div(count, batch);
  const double cycles = count * (tree.is_leaf(0) ? 1.0 * n * dims : 2000.0);
  std::vector<std::optional<Walk>> walks(context.workers(tasks, cycles));
  sink.open(tasks);
  context.parallel_for(tasks, cycles, [&](Index task, int worker) {
    if (!walks[worker]) walks[worker].emplace(tree, weights, query, rtol, context);
    const Index first = task * batch;
    sink.take(task, walks[worker]->run(targets, &rows[first], std::min(batch, count - first)));
  });
}

}  // namespace itl::engine
