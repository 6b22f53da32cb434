#include "engine/kernel_sum.hpp"

#include <cmath>
#include <stdexcept>

#include "infra/simd.hpp"
#include "stats/scale.hpp"

namespace itl::engine {
namespace {

// Plain sums need no relative accuracy once they leave the normal range of float64.
constexpr double kSmallestSum = 1e-307;

// Writes out[row][column][term]. With `log`: the first term's logarithm, and the others over it.
class ArraySink final : public Sink {
 public:
  ArraySink(double* out, Index columns, Index terms, bool log)
      : out_(out), row_size_(columns * terms), terms_(terms), log_(log) {}

  void take(Index, const RowBlock& block) override {
    double* out = out_ + block.column * terms_;
    for (Index i = 0; i < block.count; i += simd::kLanes) {
      const Index lanes = std::min<Index>(simd::kLanes, block.count - i);
      double* rows[simd::kLanes];
      for (Index lane = 0; lane < lanes; ++lane) rows[lane] = out + block.row(i + lane) * row_size_;
      for (Index t = 0; t < terms_; ++t) {
        const simd::Vec values = finished(block, t, i);
        for (Index lane = 0; lane < lanes; ++lane) rows[lane][t] = values[lane];
      }
    }
  }

 private:
  simd::Vec finished(const RowBlock& block, Index t, Index i) const {
    const simd::Vec value = simd::load(block.term(t) + i), plain = simd::load(block.term(0) + i);
    const simd::Vec exponent = block.exponents ? simd::load(block.exponents + i) : simd::Vec{};
    if (log_ && t > 0) return plain > 0 ? value / plain : simd::Vec{};
    if (log_) return plain > 0 ? simd::log(plain) + exponent * kLn2 : simd::broadcast(-kInfinity);
    if (!block.exponents) return value;
    // In halves, since the unit alone may be out of range where the sum is not.
    const simd::Vec root = simd::exp2(0.5 * exponent);
    return value * root * root;
  }

  double* out_;
  Index row_size_, terms_;
  bool log_;
};

}  // namespace

KernelSums::KernelSums(const MatrixView& points, Columns weights, Width width, bool reused)
    : KernelSums(Columns(points), std::move(weights), std::move(width), reused) {}

KernelSums::KernelSums(Columns points, Columns weights, Width width, bool reused)
    : width_(std::move(width)),
      centre_(width_.shape == Shape::kFull ? stats::rough_centre(points) : std::vector<double>()),
      engine_(prepared(std::move(points)), std::move(weights), reused) {}

Columns KernelSums::prepared(Columns points) const {
  return width_.shape == Shape::kFull ? whiten(points, width_, centre_) : std::move(points);
}

void KernelSums::run(const MatrixView* targets, bool leave_one_out, bool log,
                     std::vector<Term> terms, const SumOptions& options, double* out,
                     Context& context) const {
  const Columns own_targets = targets ? prepared(Columns(*targets)) : Columns();
  ArraySink sink(out, weight_columns(), length(terms), log);
  const Query query{targets ? &own_targets : nullptr, leave_one_out, width_.per_axis(),
                    std::move(terms), log ? 0 : kSmallestSum};
  engine_.run(query, options, sink, context);
}

void KernelSums::sums(const MatrixView* targets, bool leave_one_out, bool log,
                      const SumOptions& options, double* out, Context& context) const {
  run(targets, leave_one_out, log, {Term{}}, options, out, context);
}

void KernelSums::gradients(const MatrixView* targets, bool leave_one_out, bool log,
                           const SumOptions& options, double* out, Context& context) const {
  const Index d = dims();
  std::vector<Term> terms(d + 1);
  for (Index a = 0; a < d; ++a) terms[a + 1].first = {Factor::kDifference, a};
  run(targets, leave_one_out, log, std::move(terms), options, out, context);
  // The gradient is -A⁻ᵀ times the sum of z.
  const Index count = (targets ? targets->rows : rows()) * weight_columns();
  std::vector<double> scales(d);
  for (Index a = 0; a < d; ++a) scales[a] = -1 / width_.diagonal(a);
  for (double* z = out + 1; z < out + count * (d + 1); z += d + 1) {
    if (width_.shape != Shape::kFull) {
      for (Index a = 0; a < d; ++a) z[a] *= scales[a];
      continue;
    }
    for (Index a = d - 1; a >= 0; --a) {
      for (Index b = a + 1; b < d; ++b) z[a] += width_.values[b * d + a] * z[b];
      z[a] *= scales[a];
    }
  }
}

}  // namespace itl::engine
