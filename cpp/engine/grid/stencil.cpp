#include "engine/grid/stencil.hpp"

#include <atomic>
#include <cmath>
#include <memory>

namespace itl::engine {
namespace {

constexpr int kCoarsestDecade = 3, kFinestDecade = 12;
constexpr double kLongestRange = 11;  // Enough for 1e12 points at the finest decade.
// Rounding in the moments, the translations and the evaluation, relative to the kernel's peak.
constexpr double kRounding = 3e-15;

int decade_of(double rtol) {
  return std::clamp(static_cast<int>(std::ceil(-std::log10(rtol) - 1e-9)), kCoarsestDecade,
                    kFinestDecade);
}

// right[l][i] = the sum over k of matrix[i][k] left[k][l]: applied twice, it transforms both axes.
std::vector<double> transform_and_transpose(const std::vector<double>& matrix,
                                            const std::vector<double>& left, Index count) {
  std::vector<double> right(count * count), row(count);
  for (Index i = 0; i < count; ++i) {
    std::fill(row.begin(), row.end(), 0.0);
    for (Index k = 0; k < count; ++k) {
      for (Index l = 0; l < count; ++l) row[l] += matrix[i * count + k] * left[k * count + l];
    }
    for (Index l = 0; l < count; ++l) right[l * count + i] = row[l];
  }
  return right;
}

}  // namespace

double Stencil::side_for(Index dims, double rtol) {
  // The series' error is about 2 (radius / 2)^order / sqrt(order!). The bound that accepts a sum
  // adds it up over axes and neighbours; these margins let all but the sparsest rows pass.
  constexpr double kMargins[] = {100, 400, 1500};
  const double order = chebyshev::order(dims);
  const double log_error = -decade_of(rtol) * std::log(10.0) - std::log(2 * kMargins[dims - 1]);
  const double log_factorial = (order + 0.5) * std::log(order) - order + kLogSqrt2Pi;
  return 4 * std::exp((log_error + log_factorial / 2) / order);
}

double Stencil::range_for(Index sources, double rtol) {
  return std::min(std::sqrt(2 * std::log(20 * sources / rtol)), kLongestRange);
}

Index Stencil::reach(Index sources, double rtol) const {
  return static_cast<Index>(std::ceil(range_for(sources, rtol) / side_));
}

const Stencil& Stencil::get(Index dims, double rtol) {
  // Lock-free, so that a fork cannot copy a held lock. The stencils live as long as the process.
  static std::atomic<const Stencil*> built[3][kFinestDecade + 1];
  auto& slot = built[dims - 1][decade_of(rtol)];
  const Stencil* present = slot.load();
  if (present) return *present;
  std::unique_ptr<const Stencil> fresh(new Stencil(dims, side_for(dims, rtol)));
  return slot.compare_exchange_strong(present, fresh.get()) ? *fresh.release() : *present;
}

Stencil::Stencil(Index dims, double side)
    : order_(chebyshev::order(dims)),
      side_(side),
      most_(static_cast<Index>(std::ceil(kLongestRange / side))),
      matrices_((chebyshev::kHighestPower + 1) * (2 * most_ + 1) * order_ * order_) {
  // The coefficients beyond the order are the series' error; a few more nodes reveal them.
  const Index count = order_ + 6;
  const std::vector<double> to_coefficients = chebyshev::coefficients_from_values(count);
  std::vector<double> nodes(count), z(count * count), values(count * count);
  for (Index k = 0; k < count; ++k) nodes[k] = chebyshev::node(k, count);

  for (Index offset = 0; offset <= most_; ++offset) {
    for (Index k = 0; k < count * count; ++k) {  // The source's node, then the target's.
      z[k] = side * (offset + (nodes[k % count] - nodes[k / count]) / 2);
      values[k] = std::exp(-z[k] * z[k] / 2);
    }
    const double gap = std::max<Index>(offset - 1, 0) * side;
    peaks_.push_back(std::exp(-gap * gap / 2));
    errors_.push_back(kRounding * peaks_.back());
    for (int power = 0; power <= chebyshev::kHighestPower; ++power) {
      const std::vector<double> series = transform_and_transpose(
          to_coefficients, transform_and_transpose(to_coefficients, values, count), count);
      double* forward = &matrices_[matrix(power, offset) - matrices_.data()];
      double* backward = &matrices_[matrix(power, -offset) - matrices_.data()];
      for (Index k = 0; k < count; ++k) {
        for (Index i = 0; i < count; ++i) {
          const double entry = series[k * count + i];
          if (k < order_ && i < order_) {
            backward[k * order_ + i] = (power + k + i) % 2 ? -entry : entry;
            forward[k * order_ + i] = entry;
          } else if (power == 0 && std::abs(entry) > 1e-16 * peaks_.back()) {
            errors_.back() += std::abs(entry);
          }
          values[k * count + i] *= z[k * count + i];
        }
      }
    }
  }
}

}  // namespace itl::engine
