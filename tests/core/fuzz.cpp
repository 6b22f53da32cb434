// A libFuzzer target for selection and the sums. A few bytes describe a table of any size, and the
// rest overwrite single cells, so that long columns and the grid are within the fuzzer's reach.
#include <fuzzer/FuzzedDataProvider.h>

#include <cmath>
#include <cstdlib>
#include <stdexcept>

#include "bandwidth/degenerate.hpp"
#include "bandwidth/select.hpp"
#include "engine/kernel_sum.hpp"
#include "infra/random.hpp"

namespace {

using namespace itl;
using engine::Method, engine::Shape, engine::Width;

void require(bool holds) {
  if (!holds) std::abort();
}

double any_number(FuzzedDataProvider& input) {
  if (input.ConsumeBool()) return input.PickValueInArray({0.0, 1.0, -999.0, 1e30, 1e300, 5e-324});
  const double value = input.ConsumeFloatingPointInRange(-1.7, 1.7);
  return value * std::pow(10.0, input.ConsumeIntegralInRange(-308, 308));
}

void fill_column(FuzzedDataProvider& input, Random& random, double* x, Index rows) {
  const double tails = input.ConsumeIntegralInRange(0, 3);
  for (Index i = 0; i < rows; ++i) {
    x[i] = (random.uniform() - random.uniform()) / std::pow(1 - random.uniform(), tails / 2);
  }
  for (int spoilers = input.ConsumeIntegralInRange(0, 3); spoilers > 0; --spoilers) {
    const int kind = input.ConsumeIntegralInRange(0, 4);
    const double share = input.ConsumeIntegralInRange(1, 8) / 8.0, code = any_number(input);
    const double step = std::pow(10.0, input.ConsumeIntegralInRange(-20, 1) / 4.0);
    for (Index i = 0; i < rows; ++i) {
      if (random.uniform() > share) continue;
      const double options[] = {step * std::rint(x[i] / step), code, x[random.below(rows)],
                                x[i] * code, x[i] * (1 + 1e-8 * random.uniform())};
      if (std::isfinite(options[kind])) x[i] = options[kind];
    }
  }
}

Columns any_table(FuzzedDataProvider& input, Random& random, Index rows, Index cols) {
  Columns table(rows, cols);
  for (Index a = 0; a < cols; ++a) fill_column(input, random, table.col(a), rows);
  for (int cells = input.ConsumeIntegralInRange(0, 6); cells > 0; --cells) {
    table(random.below(rows), random.below(cols)) = any_number(input);
  }
  return table;
}

Columns any_weights(FuzzedDataProvider& input, Random& random, Index rows) {
  const int kind = input.ConsumeIntegralInRange(0, 2);
  const double range = std::pow(10.0, input.ConsumeIntegralInRange(1, 18));
  Columns weights(rows, kind > 0);
  for (Index i = 0; kind > 0 && i < rows; ++i) {
    const double weight = std::pow(range, random.uniform());
    weights(i, 0) = kind == 1 ? std::floor(weight) : 1 / weight;
  }
  return weights;
}

void check_sums(FuzzedDataProvider& input, Random& random, const Columns& points,
                const Columns& weights, Context& context) {
  const Index d = points.cols();
  const Columns others = any_table(input, random, input.ConsumeIntegralInRange(1, 600), d);
  const bool own = points.rows() < 1500 && input.ConsumeBool();
  const MatrixView targets = own ? points.view() : others.view();
  const double width = std::pow(10.0, input.ConsumeIntegralInRange(-24, 8) / 4.0);
  const double rtol = std::pow(10.0, -input.ConsumeIntegralInRange(2, 11));
  const engine::KernelSums kernels(points.view(), weights, {Shape::kScalar, d, {width}});
  Vector exact(targets.rows), fast(targets.rows);
  const MatrixView* at = own ? nullptr : &targets;
  kernels.sums(at, own, true, {Method::kExact, 0, nullptr}, exact.data(), context);
  kernels.sums(at, own, true, {Method::kFast, rtol, nullptr}, fast.data(), context);
  for (Index m = 0; m < targets.rows; ++m) {
    const double allowed = 2 * rtol * std::max(1.0, std::abs(exact[m]));
    require(exact[m] < -1e300 ? fast[m] < -1e299 : std::abs(fast[m] - exact[m]) <= allowed);
  }
}

void check_selection(FuzzedDataProvider& input, const Columns& points, const Columns& weights,
                     Context& context) {
  bandwidth::Request request;
  const Index d = points.cols();
  if (d > 1)
    request.shape = input.PickValueInArray({Shape::kScalar, Shape::kDiagonal, Shape::kFull});
  request.sums.method = input.PickValueInArray({Method::kAuto, Method::kFast});
  request.climb.max_passes = 12;
  for (Index a = 0, bounded = d < 3 && points.rows() < 500 && input.ConsumeBool(); bounded && a < d;
       ++a) {
    const auto [low, high] = std::minmax_element(points.col(a), points.col(a) + points.rows());
    if (!(*low < *high && std::max(-*low, *high) < 1e300)) return;
    request.bounds.low.push_back(*low);
    request.bounds.high.push_back(input.ConsumeBool() ? *high : kInfinity);
  }
  const auto select =
      input.ConsumeIntegralInRange(0, 3) ? bandwidth::select_robust : bandwidth::select_plain;
  const Width width = select(points, weights, request, context).climb.history.back();
  for (Index a = 0; a < d; ++a) require(width.diagonal(a) > 0 && width.diagonal(a) < kInfinity);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  FuzzedDataProvider input(data, size);
  Random random(input.ConsumeIntegral<std::uint16_t>());
  const Index cols = input.PickValueInArray({1, 1, 1, 2, 2, 3, 4, 7});
  const double most_rows = cols == 1 ? 12000 : cols == 2 ? 2500 : 300;
  const auto rows = static_cast<Index>(
      2 * std::pow(most_rows / 2, std::pow(input.ConsumeIntegral<std::uint8_t>() / 255.0, 2)));
  const bool selects = input.ConsumeIntegralInRange(0, 3);
  const Columns points = any_table(input, random, rows, cols);
  const Columns weights = any_weights(input, random, rows);
  Context context(1);
  // These two are how the core refuses data. Any other exception is a finding.
  try {
    selects ? check_selection(input, points, weights, context)
            : check_sums(input, random, points, weights, context);
  } catch (const bandwidth::Degenerate&) {
  } catch (const std::invalid_argument&) {
  }
  return 0;
}
