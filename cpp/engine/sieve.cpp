#include "engine/sieve.hpp"

#include <cmath>

namespace itl::engine {

Sieve::Sieve(Sink& sink, Index tasks) : sink_(sink), rejected_(tasks) { sink.open(tasks); }

void Sieve::sift(Index task, const RowBlock& block, const double* sizes, double least,
                 bool allow_zero) {
  const auto is_right = [=](Index i) {
    const double size = std::abs(sizes[i]);
    return ((size >= least) & (size < kInfinity)) | (allow_zero & (size == 0));
  };
  Index right = 0;
  for (Index i = 0; i < block.count; ++i) right += is_right(i);
  if (right == block.count) return sink_.take(task, block);
  for (Index begin = 0, end = 0; begin < block.count; begin = ++end) {
    while (end < block.count && is_right(end)) ++end;
    if (end < block.count) rejected_[task].push_back(block.row(end));
    if (end == begin) continue;
    RowBlock run = block;
    run.count = end - begin;
    run.first_row += begin;
    run.values += begin;
    if (run.rows) run.rows += begin;
    sink_.take(task, run);
  }
}

void Sieve::append_rejected(Buffer<Index>& rows) const {
  for (const auto& list : rejected_) rows.insert(rows.end(), list.begin(), list.end());
}

}  // namespace itl::engine
