#include "measures/dependence/partition.hpp"

#include <numeric>

namespace itl::measures {
namespace {

constexpr int kMostSortedDepth = 10;
constexpr Rank kRowsPerCheckpoint = 1 << 16;
constexpr Gain kNoiseUnits = 64;

// Bit k of the index, moved to bit 2k.
constexpr auto kSpread = [] {
  std::array<std::uint32_t, 1 << kMostSortedDepth> spread{};
  for (std::size_t k = 1; k < spread.size(); ++k) spread[k] = spread[k / 2] << 2 | (k & 1);
  return spread;
}();

// A cut's variance is (N / (N - 1))² times that in a full cell.
constexpr auto kNoise = [] {
  std::array<Gain, 128> noise{};
  for (Gain n = 2; n < Gain{noise.size()}; ++n) {
    noise[n] = kNoiseUnits * n * n / ((n - 1) * (n - 1));
  }
  return noise;
}();

struct Strip {
  Rank low, high;  // The column's rows in either half.
};

inline Strip strip_around(const Binning& side, std::uint32_t cell, int bits) {
  const std::uint32_t first = cell >> bits << bits, half = 1u << (bits - 1);
  const Rank middle = side.rows_before(first + half);
  return {middle - side.rows_before(first), side.rows_before(first + 2 * half) - middle};
}

// Whether every row of the strip has the value of the row in `cell`.
inline bool is_one_value(const Binning& side, std::uint32_t cell, Rank strip) {
  return side.below[cell + 1] - side.below[cell] == strip;
}

// A cell that fills most of its strip can differ from it only through the few other rows.
inline Rank size_in(Rank rows, Rank strip) { return std::min(rows, 2 * (strip - rows)); }

// Without a branch on the data, which would be mispredicted half of the time.
template <class Point, class IsLow>
Rank move_low_first(Point* points, Rank begin, Rank end, IsLow is_low) {
  for (Rank i = begin; i < end; ++i) {
    const Point point = points[i];
    points[i] = points[begin];
    points[begin] = point;
    begin += is_low(point);
  }
  return begin;
}

}  // namespace

void Partition::cut(const Axis& x, const Axis& y, bool by_level, Rank least, Context& context) {
  context_ = &context, least_ = least, bits_ = x.bits, uncut_ = 0, totals_ = {};
  x_is_tied_ = x.is_tied, y_is_tied_ = y.is_tied;
  tree_count_ = by_level ? 2 : 4;
  const Index roots = by_level ? length(y.levels.below) - 1 : 1;
  const int bits_per_depth = by_level ? 1 : 2;
  int depth = 0;
  while (depth < std::min(bits_, kMostSortedDepth) &&
         roots << (bits_per_depth * (depth + 1)) <= 3 * x.rows) {
    ++depth;
  }
  bits_sorted_ = bits_ - depth;
  for (int t = 0; t < tree_count_; ++t) {
    Tree& tree = trees_[t];
    tree.x = &x.sides[t % 2];
    tree.y = by_level ? nullptr : &y.sides[t / 2];
    tree.waiting.resize(x.rows / 2 + 1);
    tree.waiting_count = 0;
    sort_points(tree, by_level ? y.levels : *tree.y, roots);
    for (std::uint32_t root = 0; root < roots; ++root) {
      const Rank* starts = tree.starts.data();
      const int shift = bits_per_depth * depth;
      visit(tree, {starts[root << shift], starts[(root + 1) << shift], bits_, root}, x.rows,
            x.rows);
    }
  }
}

// One counting sort settles all the coarse depths at once.
void Partition::sort_points(Tree& tree, const Binning& y, Index roots) {
  const Index n = length(y.cells);
  const int shift = bits_sorted_, depth = bits_ - shift;
  const std::uint32_t *xs = tree.x->cells.data(), *ys = y.cells.data();
  tree.starts.assign((roots << (tree.y ? 2 * depth : depth)) + 2, 0);
  tree.points.resize(n);
  keys_.resize(n);
  Rank* counts = tree.starts.data() + 2;
  for (Index i = 0; i < n; ++i) {
    keys_[i] = tree.y ? kSpread[xs[i] >> shift] << 1 | kSpread[ys[i] >> shift]
                      : ys[i] << depth | xs[i] >> shift;
    ++counts[keys_[i]];
  }
  context_->checkpoint();
  std::partial_sum(tree.starts.begin(), tree.starts.end(), tree.starts.begin());
  Rank* next = tree.starts.data() + 1;
  for (Index i = 0; i < n; ++i) tree.points[next[keys_[i]]++] = {xs[i], ys[i]};
}

void Partition::cut_further(Rank least) {
  least_ = least;
  for (int t = 0; t < tree_count_; ++t) {
    Tree& tree = trees_[t];
    due_.resize(tree.waiting.size());
    due_.swap(tree.waiting);
    for (Index k = 0, count = std::exchange(tree.waiting_count, 0); k < count; ++k) {
      if (k % kRowsPerCheckpoint == 0) context_->checkpoint();
      uncut_ -= due_[k].size;
      divide_or_keep(tree, due_[k]);
    }
  }
}

inline void Partition::record(Rank low, Rank high, Rank low_part, Rank high_part) {
  const Rank rows = low + high, strip = low_part + high_part, size = size_in(rows, strip);
  if (low_part == 0 || high_part == 0 || rows == strip) return;
  // Cells of one row or none gain nothing. They fall in octave 0, which spares a branch.
  Totals& totals = totals_[31 - __builtin_clz(size | 1)];
  totals.gain += gains_.of_cut(low, high, low_part, high_part);
  totals.exposure += size - 1;
  const Gain noise = kNoise[std::min<Index>(size, length(kNoise) - 1)];
  totals.noise += size < rows ? noise * size / strip : noise;
}

// With one value left on an axis, a cell is cut along the other alone. With one on both, it has
// nothing more to show.
inline void Partition::visit(Tree& tree, Cell cell, Rank x_strip, Rank y_strip) {
  const Rank rows = cell.size = cell.end - cell.begin;
  if (cell.bits == 0) return;
  if ((x_is_tied_ || y_is_tied_) && rows > 0) {
    const Point any = tree.points[cell.begin];
    const bool x_is_fixed = x_is_tied_ && is_one_value(*tree.x, any.x, x_strip);
    const bool y_is_fixed = !tree.y || (y_is_tied_ && is_one_value(*tree.y, any.y, y_strip));
    if (x_is_fixed && y_is_fixed) return;
    if (x_is_fixed || y_is_fixed) cell.size = size_in(rows, y_is_fixed ? x_strip : y_strip);
  }
  divide_or_keep(tree, cell);
}

inline void Partition::divide_or_keep(Tree& tree, const Cell& cell) {
  if (cell.size >= least_) return divide(tree, cell);
  uncut_ += cell.size;
  tree.waiting[tree.waiting_count] = cell;
  tree.waiting_count += cell.size > 1;
}

void Partition::divide(Tree& tree, const Cell& cell) {
  const Rank rows = cell.end - cell.begin;
  Point* points = tree.points.data();
  const Strip x = strip_around(*tree.x, points[cell.begin].x, cell.bits);
  const Strip y = tree.y ? strip_around(*tree.y, points[cell.begin].y, cell.bits) : Strip{};
  if (rows > kRowsPerCheckpoint) context_->checkpoint();

  const int bits = cell.bits - 1, parts = tree.y ? 4 : 2;
  Rank ends[5] = {cell.begin};
  ends[parts] = cell.end;
  if (bits >= bits_sorted_) {
    const int shift = (bits - bits_sorted_) * parts / 2;
    for (int k = 1; k < parts; ++k) ends[k] = tree.starts[(cell.key * parts + k) << shift];
  } else {
    const auto low_x = [=](Point point) { return !(point.x >> bits & 1); };
    const auto low_y = [=](Point point) { return !(point.y >> bits & 1); };
    ends[parts / 2] = move_low_first(points, cell.begin, cell.end, low_x);
    for (int k = 1; tree.y && k < 4; k += 2) {
      ends[k] = move_low_first(points, ends[k - 1], ends[k + 1], low_y);
    }
  }

  const Rank a = ends[1] - ends[0], b = ends[2] - ends[1];
  if (tree.y) {
    const Rank c = ends[3] - ends[2], d = ends[4] - ends[3];
    record(a + b, c + d, x.low, x.high), record(a, b, y.low, y.high), record(c, d, y.low, y.high);
    record(a + c, b + d, y.low, y.high), record(a, c, x.low, x.high), record(b, d, x.low, x.high);
  } else {
    record(a, b, x.low, x.high);
  }
  for (int k = 0; k < parts; ++k) {
    visit(tree, {ends[k], ends[k + 1], bits, cell.key * parts + k}, 2 * k < parts ? x.low : x.high,
          k % 2 ? y.high : y.low);
  }
}

Octave Partition::octave(int k) const {
  const double copies = tree_count_ == 4 ? 8 : 2;
  const Totals& totals = totals_[k];
  return {totals.gain * kGainUnit / copies, totals.exposure / copies,
          totals.noise / (kNoiseUnits * copies)};
}

double Partition::uncut_rows() const { return static_cast<double>(uncut_) / tree_count_; }

}  // namespace itl::measures
