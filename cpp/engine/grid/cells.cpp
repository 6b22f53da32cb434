#include "engine/grid/cells.hpp"

#include <cmath>
#include <numeric>

#include "infra/simd.hpp"

namespace itl::engine {
namespace {

constexpr Index kMostPointsPerCell = 24576;

// Numbers the distinct keys in the order of their first appearance, and counts each one's points.
template <int D>
class KeyCounter {
 public:
  using Key = std::array<std::int64_t, D>;
  struct Entry {
    Key key;
    Index count;
  };

  ITL_INLINE Index count(const Key& key) {
    Index slot = home(key);
    for (; slots_[slot] >= 0; slot = (slot + 1) & (length(slots_) - 1)) {
      Entry& entry = entries[slots_[slot]];
      bool same = true;
      for (int a = 0; a < D; ++a) same &= entry.key[a] == key[a];
      if (!same) continue;
      ++entry.count;
      return slots_[slot];
    }
    slots_[slot] = length(entries);
    entries.push_back({key, 1});
    if (4 * entries.size() > slots_.size()) grow();
    return length(entries) - 1;
  }

  std::vector<Entry> entries;

 private:
  Index home(const Key& key) const {
    constexpr std::uint64_t kOdd[] = {0x9E3779B97F4A7C15, 0xC13FA9A902A6328F, 0x91E10DA5C79E7B1D};
    std::uint64_t hash = 0;
    for (int a = 0; a < D; ++a) hash += static_cast<std::uint64_t>(key[a]) * kOdd[a];
    return static_cast<Index>(hash >> (64 - bits_));
  }

  void grow() {
    slots_.assign(Index{1} << ++bits_, -1);
    for (Index number = 0; number < length(entries); ++number) {
      Index slot = home(entries[number].key);
      while (slots_[slot] >= 0) slot = (slot + 1) & (length(slots_) - 1);
      slots_[slot] = number;
    }
  }

  int bits_ = 8;
  std::vector<Index> slots_ = std::vector<Index>(Index{1} << bits_, -1);
};

}  // namespace

Cells::Cells(const Columns& points, bool sorted, std::vector<double> sides, Context& context)
    : original_(&points), sides_(std::move(sides)) {
  for (const double side : sides_) inverse_sides_.push_back(1 / side);
  if (sorted) {
    cut_sorted();
  } else if (points.cols() == 1) {
    gather_by_key<1>(context);
  } else if (points.cols() == 2) {
    gather_by_key<2>(context);
  } else {
    gather_by_key<3>(context);
  }
}

ITL_INLINE std::int64_t Cells::key_of(double x, Index axis) const {
  const double place =
      std::min<double>(std::max<double>(x * inverse_sides_[axis], -kOutermost), kOutermost);
  const auto truncated = static_cast<std::int64_t>(place);
  return truncated - (place < static_cast<double>(truncated));
}

void Cells::append(const CellKey& key, Index begin, Index end) {
  for (; begin < end; begin += kMostPointsPerCell) {
    list_.push_back({key, begin, std::min(begin + kMostPointsPerCell, end)});
  }
}

void Cells::cut_sorted() {
  const double* x = original_->col(0);
  for (Index begin = 0, n = original_->rows(); begin < n;) {
    const std::int64_t key = key_of(x[begin], 0);
    const auto inside = [&](double value) { return key_of(value, 0) == key; };
    // Galloping from the last cell's size, which this one's is usually near.
    Index low = begin, stride = list_.empty() ? 1 : list_.back().size();
    for (; low + stride < n && inside(x[low + stride]); stride *= 2) low += stride;
    const Index end = std::partition_point(x + low, x + std::min(low + stride, n), inside) - x;
    append({key, 0, 0}, begin, end);
    begin = end;
  }
}

// A counting sort, through a hash table so that empty space costs nothing.
template <int D>
void Cells::gather_by_key(Context& context) {
  const Index n = original_->rows();
  KeyCounter<D> counter;
  Buffer<Index> places(n);
  constexpr Index kBand = 256;  // Keys are made a band at a time, in a loop that is vectorised.
  for (Index first = 0; first < n; first += kBand) {
    if (first % (1024 * kBand) == kBand) context.checkpoint();
    const Index count = std::min(kBand, n - first);
    std::int64_t keys[D][kBand];
    for (int a = 0; a < D; ++a) {
      const double* x = original_->col(a) + first;
      for (Index i = 0; i < count; ++i) keys[a][i] = key_of(x[i], a);
    }
    for (Index i = 0; i < count; ++i) {
      typename KeyCounter<D>::Key key;
      for (int a = 0; a < D; ++a) key[a] = keys[a][i];
      places[first + i] = counter.count(key);
    }
  }

  const auto& entries = counter.entries;
  std::vector<Index> by_key(entries.size()), next(entries.size());
  std::iota(by_key.begin(), by_key.end(), 0);
  std::sort(by_key.begin(), by_key.end(),
            [&](Index a, Index b) { return entries[a].key < entries[b].key; });
  Index filled = 0;
  for (const Index number : by_key) {
    CellKey key{};
    std::copy_n(entries[number].key.begin(), D, key.begin());
    next[number] = filled;
    filled += entries[number].count;
    append(key, next[number], filled);
  }
  order_.resize(n);
  for (Index i = 0; i < n; ++i) order_[next[places[i]]++] = i;
  places = Buffer<Index>();

  reordered_ = Columns(n, D);
  constexpr Index kShare = 1 << 16;
  const Index shares = ceil_div(n, kShare);
  context.parallel_for(D * shares, 5.0 * n * D, [&](Index task, int) {
    const double* from = original_->col(task / shares);
    double* to = reordered_.col(task / shares);
    for (Index i = task % shares * kShare, end = std::min(i + kShare, n); i < end; ++i) {
      to[i] = from[order_[i]];
    }
  });
}

void Cells::localise(const Cell& cell, Index axis, Index first, Index count, double* out) const {
  // The centre in two parts, so that a cell far from 0 keeps all the digits that its points have.
  const double place = cell.key[axis] + 0.5, side = sides_[axis];
  const double centre = simd::rounded(place * side), rest = std::fma(place, side, -centre);
  const double scale = 2 * inverse_sides_[axis];
  const double* x = points().col(axis) + first;
  const auto local = [=](Index j) { return (simd::load(x + j) - centre - rest) * scale; };
  Index j = 0;
  for (; j + simd::kLanes <= count; j += simd::kLanes) simd::store(out + j, local(j));
  if (j < count) simd::store(out + j, simd::first_lanes(count - j) ? local(j) : simd::Vec{});
}

}  // namespace itl::engine
