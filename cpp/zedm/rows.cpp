#include "zedm/rows.hpp"

#include <algorithm>

namespace itl::zedm {
namespace {

constexpr Index kLeastPartRows = 4096;
constexpr Index kMostParts = 8;
constexpr Index kGatherRows = 1024;

// The first column rides along, since it settles most comparisons without a cache miss.
struct Entry {
  std::int64_t label;
  double first;
  Index row;
};

}  // namespace

SortedRows sort_rows(const MatrixView& inputs, const std::int64_t* labels, const double* weights,
                     Context& context) {
  std::vector<Entry> entries;
  entries.reserve(inputs.rows);
  for (Index row = 0; row < inputs.rows; ++row) {
    if (weights[row] > 0) entries.push_back({labels[row], inputs(row, 0), row});
  }
  const auto first_difference = [&](const Entry& a, const Entry& b) {
    Index c = 1;
    while (c < inputs.cols && inputs(a.row, c) == inputs(b.row, c)) ++c;
    return c;
  };
  const auto before = [&](const Entry& a, const Entry& b) {
    if (a.label != b.label) return a.label < b.label;
    if (a.first != b.first) return a.first < b.first;
    const Index c = first_difference(a, b);
    return c < inputs.cols ? inputs(a.row, c) < inputs(b.row, c) : weights[a.row] < weights[b.row];
  };

  // Parts are sorted side by side, then merged in pairs.
  const Index count = length(entries);
  const Index parts = count < kMostParts * kLeastPartRows ? 1 : kMostParts;
  const auto start_of = [&](Index part) { return entries.begin() + count * part / parts; };
  context.parallel_for(parts, 100.0 * count, [&](Index part, int) {
    std::sort(start_of(part), start_of(part + 1), before);
  });
  for (Index width = 1; width < parts; width *= 2) {
    context.parallel_for(parts / (2 * width), 10.0 * count, [&](Index pair, int) {
      const Index part = 2 * width * pair;
      std::inplace_merge(start_of(part), start_of(part + width), start_of(part + 2 * width),
                         before);
    });
  }

  SortedRows sorted;
  sorted.order.reserve(count);
  sorted.starts.reserve(count);
  for (Index i = 0; i < count; ++i) {
    const Entry &entry = entries[i], &last = entries[std::max<Index>(i - 1, 0)];
    const bool repeats = i > 0 && entry.label == last.label && entry.first == last.first &&
                         first_difference(entry, last) == inputs.cols;
    if (!repeats) sorted.starts.push_back(i);
    sorted.order.push_back(entry.row);
  }
  return sorted;
}

void gather_distinct(const MatrixView& inputs, const SortedRows& sorted, double* table,
                     Context& context) {
  const Index rows = length(sorted.starts), cols = inputs.cols;
  context.parallel_for(ceil_div(rows, kGatherRows), 4.0 * rows * cols, [&](Index task, int) {
    for (Index i = task * kGatherRows; i < std::min(rows, (task + 1) * kGatherRows); ++i) {
      const Index row = sorted.order[sorted.starts[i]];
      for (Index c = 0; c < cols; ++c) table[i * cols + c] = inputs(row, c);
    }
  });
}

}  // namespace itl::zedm
