// Kernel sums at one width, as arrays.
#pragma once

#include "engine/engine.hpp"
#include "engine/width.hpp"

namespace itl::engine {

class KernelSums {
 public:
  // `reused` is as for Engine.
  KernelSums(const MatrixView& points, Columns weights, Width width, bool reused = false);

  Index rows() const { return engine_.points().rows(); }
  const Engine& engine() const { return engine_; }  // Over whitened points, if the width is full.
  const Width& width() const { return width_; }
  Index dims() const { return width_.dims; }
  Index weight_columns() const { return std::max<Index>(engine_.weights().cols(), 1); }

  // out[m][c] = the sum over n of weights[n][c] exp(-|targets[m] - points[n]|² / 2 width²), or its
  // logarithm. Null targets mean the points themselves.
  void sums(const MatrixView* targets, bool leave_one_out, bool log, const SumOptions& options,
            double* out, Context& context) const;

  // out[m][c] = {log s, d log s / d targets[m]} for that sum s, or {s, d s / d targets[m]}.
  // The points stay fixed, also where they are the targets.
  void gradients(const MatrixView* targets, bool leave_one_out, bool log, const SumOptions& options,
                 double* out, Context& context) const;

 private:
  Columns prepared(Columns points) const;
  void run(const MatrixView* targets, bool leave_one_out, bool log, std::vector<Term> terms,
           const SumOptions& options, double* out, Context& context) const;
  KernelSums(Columns points, Columns weights, Width width, bool reused);

  Width width_;
  std::vector<double> centre_;
  Engine engine_;
};

}  // namespace itl::engine
