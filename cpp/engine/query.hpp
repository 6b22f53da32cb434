// What can be asked of the pair-sum engine, and how its answers arrive.
//
// With z = (target - source) / width, axis by axis, every answer is a sum over the sources of
//   weight * exp(-|z|² / 2) * first(z) * second(z).
#pragma once

#include <functional>
#include <vector>

#include "infra/buffer.hpp"

namespace itl::engine {

struct Factor {
  enum Kind { kOne, kDifference, kSquare, kRadius };  // 1, z[axis], z[axis]², |z|²
  Kind kind = kOne;
  Index axis = 0;

  bool operator==(const Factor& other) const { return kind == other.kind && axis == other.axis; }
};

// `second` is kOne whenever `first` is. Term{} is the plain kernel sum.
struct Term {
  Factor first;
  Factor second;
};

enum class Method { kAuto, kExact, kFast };

struct Query;

// How sums may be computed. Callers pass it through from the user unchanged.
struct SumOptions {
  Method method = Method::kAuto;
  double rtol = 1e-10;
  // If set, it stands in for `pair_sums` (exact/exact_sums.hpp), for instance by running it on a
  // cluster.
  std::function<Columns(const Columns& sources, const Columns& weights, const Query&)> remote;
};

struct Query {
  const Columns* targets = nullptr;  // Null: the sources are the targets.
  bool leave_one_out = false;        // Needs null targets.
  std::vector<double> widths;        // One per axis.
  std::vector<Term> terms{Term{}};   // The first is always the plain sum.
  // Errors are relative to the larger of this and the sum of magnitudes. At 0 every row is resolved
  // however far in the tails. Above 0, a sum below the floor may come back slightly negative.
  double floor = 0;
  // The fast path's error in every term is relative to the plain sum. This asks for terms that are
  // far smaller, because the kernel is far wider than the data, to keep their own digits too.
  bool small_terms = false;
};

// The finished sums of some targets, for one column of weights. The sum of term t for the block's
// i-th target is term(t)[i] * 2^exponents[i]. A whole vector may be loaded from any entry.
struct RowBlock {
  Index count = 0;
  Index first_row = 0;          // The targets are first_row, first_row + 1, ... unless
  const Index* rows = nullptr;  // this lists them.
  Index column = 0;
  const double* values = nullptr;
  Index stride = 0;
  const double* exponents = nullptr;  // Null means all 0.

  Index row(Index i) const { return rows ? rows[i] : first_row + i; }
  const double* term(Index t) const { return values + t * stride; }
};

// Receives each target once per column of weights.
class Sink {
 public:
  // Announces a parallel loop. Its tasks are the same for any thread count, so a sink that reduces
  // keeps one partial result per task and adds them up in order.
  virtual void open(Index /*tasks*/) {}
  // Calls for different tasks may overlap; those for one task come in a fixed order.
  virtual void take(Index task, const RowBlock& block) = 0;

 protected:
  ~Sink() = default;
};

// One column of weights, with what each algorithm needs to know about it.
struct WeightColumn {
  Index index = 0;
  const double* values = nullptr;  // Null means all 1.
  double largest = 1;              // Magnitude.
  double total = 0;                // Of the magnitudes.
  bool is_signed = false;

  double operator[](Index row) const { return values ? values[row] : 1.0; }
};

}  // namespace itl::engine
