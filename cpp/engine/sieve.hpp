// Passes the rows that a cheap algorithm got right to the sink, and lists the others for the tree.
#pragma once

#include <vector>

#include "engine/query.hpp"

namespace itl::engine {

class Sieve {
 public:
  Sieve(Sink& sink, Index tasks);

  // A target is right if its entry in `sizes` is finite and at least `least` (or, if allowed, 0).
  void sift(Index task, const RowBlock& block, const double* sizes, double least, bool allow_zero);

  // In the order of the tasks.
  void append_rejected(Buffer<Index>& rows) const;

 private:
  Sink& sink_;
  std::vector<std::vector<Index>> rejected_;
};

}  // namespace itl::engine
