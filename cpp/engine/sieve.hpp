// Passes the rows that a cheap algorithm got right to the sink, and lists the others for the tree.
#pragma once

#include <vector>

#include "engine/query.hpp"

namespace itl {

class Sieve {
 public:
  explicit Sieve(Sink& sink) : sink_(sink) {}

  void open(Index tasks) {
    sink_.open(tasks);
    first_list_ = length(rejected_);
    rejected_.resize(first_list_ + tasks);
  }

  void reject(Index task, Index row) { rejected_[first_list_ + task].push_back(row); }

  // Passes on each run of the block's targets for which is_right(i) holds.
  template <class IsRight>
  void sift(Index task, const RowBlock& block, IsRight is_right) {
    Index right = 0;
    for (Index i = 0; i < block.count; ++i) right += is_right(i);
    if (right == block.count) return sink_.take(task, block);
    for (Index begin = 0, end = 0; begin < block.count; begin = ++end) {
      while (end < block.count && is_right(end)) ++end;
      if (end < block.count) reject(task, block.row(end));
      if (end == begin) continue;
      RowBlock run = block;
      run.count = end - begin;
      run.first_row += begin;
      run.values += begin;
      if (run.rows) run.rows += begin;
      sink_.take(task, run);
    }
  }

  // In the order of the tasks.
  Buffer<Index> rejected() const {
    Buffer<Index> rows;
    for (const auto& list : rejected_) rows.insert(rows.end(), list.begin(), list.end());
    return rows;
  }

 private:
  Sink& sink_;
  Index first_list_ = 0;
  std::vector<std::vector<Index>> rejected_;
};

}  // namespace itl
