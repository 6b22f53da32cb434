#include "stats/recording/digits.hpp"

#include <cmath>

#include "stats/tuning.hpp"

namespace itl::stats {
namespace {

constexpr int kMostDigits = 4;     // Finer steps are too thinly filled to matter.
constexpr int kMostDecades = 150;  // The ratio of two steps stays in range.

double decade_of(double x) { return std::floor(std::log10(std::abs(x) * (1 + kFloatNoise))); }

}  // namespace

double Digits::step_at(double x) const {
  return std::max(finest, std::pow(10, decade_of(x) + 1 - count));
}

double Digits::position(double x) const {
  const double step = step_at(x), decades = std::rint(std::log10(step / finest));
  return std::rint(x / step) + std::copysign(decades * 9 * std::pow(10, count - 1), x);
}

std::optional<Digits> find_digits(const ValueCounts& column) {
  Digits digits{0, kInfinity};
  for (const double x : column.values) {
    if (x == 0) continue;
    for (int own = 1;; ++own) {
      const double step = std::pow(10, decade_of(x) + 1 - own);
      if (own > kMostDigits || std::abs(decade_of(x)) > kMostDecades) return std::nullopt;
      if (std::abs(std::remainder(x, step)) > kFloatNoise * std::abs(x)) continue;
      digits = {std::max(digits.count, own), std::min(digits.finest, step)};
      break;
    }
  }
  double coarse = 0, full = 0;
  for (const double x : column.values) {
    if (digits.step_at(x) > 2 * digits.finest)
      ++coarse, full += std::fmod(digits.position(x), 10) != 0;
  }
  // On the finest step alone, each of those would have a chance of a tenth at most.
  const bool likely = coarse * std::log(10) > kConvincing && 2 * full > coarse;
  return likely ? std::optional(digits) : std::nullopt;
}

}  // namespace itl::stats
