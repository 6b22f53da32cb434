#include "stats/distinct_rows.hpp"

#include <algorithm>

namespace itl::stats {
namespace {

// Parts stay short enough for Ctrl-C to be seen between them.
constexpr Index kLeastPartRows = 2048, kMostPartRows = 1 << 19;

// The first two keys ride along, since they settle most comparisons without a cache miss.
struct Entry {
  double lead, first;
  Index row;
};

MergedRows with_totals(SortedRows sorted, const Amounts& in_order) {
  MergedRows merged{std::move(sorted), {}};
  merged.amounts.counts.reserve(merged.distinct());
  for (Index run = 0; run < merged.distinct(); ++run) {
    merged.amounts.append(in_order, merged.starts[run], merged.starts[run + 1]);
  }
  return merged;
}

}  // namespace

std::vector<Index> SortedRows::firsts() const {
  std::vector<Index> rows(distinct());
  for (Index run = 0; run < distinct(); ++run) rows[run] = first_of(run);
  return rows;
}

double SortedRows::total(Index run, const double* values) const {
  if (!values) return starts[run + 1] - starts[run];
  double sum = 0;
  for (Index k = starts[run]; k < starts[run + 1]; ++k) sum += values[order[k]];
  return sum;
}

SortedRows sort_rows(const MatrixView& table, const double* lead, const double* weights,
                     Context& context) {
  const Index carried = std::min<Index>(lead ? 1 : 2, table.cols);
  std::vector<Entry> entries;
  entries.reserve(table.rows);
  for (Index row = 0; row < table.rows; ++row) {
    if (weights && !(weights[row] > 0)) continue;
    const double first = carried > 0 ? table(row, carried - 1) : 0;
    entries.push_back({lead ? lead[row] : table(row, 0), first, row});
  }
  const auto first_difference = [&](const Entry& a, const Entry& b) {
    Index c = carried;
    while (c < table.cols && table(a.row, c) == table(b.row, c)) ++c;
    return c;
  };
  const auto before = [&](const Entry& a, const Entry& b) {
    if (a.lead != b.lead) return a.lead < b.lead;
    if (a.first != b.first) return a.first < b.first;
    const Index c = first_difference(a, b);
    if (c < table.cols) return table(a.row, c) < table(b.row, c);
    return weights && weights[a.row] < weights[b.row];
  };

  // Each round splits every part at its median, and the last parts are sorted side by side.
  const Index count = length(entries);
  const auto start_of = [&](Index part, Index parts) {
    return entries.begin() + count * part / parts;
  };
  Index parts = 1;
  for (; count / parts > kMostPartRows || (parts < 8 && count / parts > 2 * kLeastPartRows);
       parts *= 2) {
    context.parallel_for(parts, 30.0 * count, [&](Index part, int) {
      std::nth_element(start_of(part, parts), start_of(2 * part + 1, 2 * parts),
                       start_of(part + 1, parts), before);
    });
  }
  context.parallel_for(parts, 100.0 * count, [&](Index part, int) {
    std::sort(start_of(part, parts), start_of(part + 1, parts), before);
  });

  SortedRows sorted;
  sorted.order.reserve(count);
  sorted.starts.reserve(count + 1);
  for (Index i = 0; i < count; ++i) {
    const Entry &entry = entries[i], &last = entries[std::max<Index>(i - 1, 0)];
    const bool repeats = i > 0 && entry.lead == last.lead && entry.first == last.first &&
                         first_difference(entry, last) == table.cols;
    if (!repeats) sorted.starts.push_back(i);
    sorted.order.push_back(entry.row);
  }
  sorted.starts.push_back(count);
  return sorted;
}

MergedRows merge_rows(const MatrixView& table, const double* lead, const double* weights,
                      Context& context) {
  SortedRows sorted = sort_rows(table, lead, weights, context);
  const Amounts in_order = amounts_at(weights, sorted.order);
  return with_totals(std::move(sorted), in_order);
}

MergedRows merge_rows(const MatrixView& table, const Amounts& amounts, Context& context) {
  SortedRows sorted = sort_rows(table, nullptr, nullptr, context);
  const Amounts in_order = amounts.in_order(sorted.order);
  return with_totals(std::move(sorted), in_order);
}

void gather_distinct(const MatrixView& table, const SortedRows& sorted, double* out,
                     Context& context) {
  constexpr Index kBand = 1024;
  const Index rows = sorted.distinct(), cols = table.cols;
  context.parallel_for(ceil_div(rows, kBand), 4.0 * rows * cols, [&](Index task, int) {
    for (Index i = task * kBand; i < std::min(rows, (task + 1) * kBand); ++i) {
      const Index row = sorted.first_of(i);
      for (Index c = 0; c < cols; ++c) out[i * cols + c] = table(row, c);
    }
  });
}

}  // namespace itl::stats
