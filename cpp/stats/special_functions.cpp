#include "stats/special_functions.hpp"

namespace itl::stats {

// Stirling's series, once Γ(a + 1) = a Γ(a) has raised the argument.
double log_gamma(double a) {
  double product = 1;
  for (; a < 12; ++a) product *= a;
  const double u = 1 / (a * a);
  const double series = (1.0 / 12 - u * (1.0 / 360 - u * (1.0 / 1260 - u / 1680))) / a;
  return (a - 0.5) * std::log(a) - a + kLogSqrt2Pi + series - std::log(product);
}

// The power series below the mean, and Legendre's continued fraction above it, by Lentz's method.
double gamma_tail(double a, double x) {
  constexpr double kSeriesTolerance = 1e-14;
  if (!(x > 0)) return 1;
  const double front = std::exp(a * std::log(x) - x - log_gamma(a));
  if (x < a + 1) {
    double sum = 0;
    for (double k = a, term = 1 / a; term > kSeriesTolerance * sum; term *= x / ++k) sum += term;
    return std::max(1 - front * sum, 0.0);
  }
  double b = x + 1 - a, c = kInfinity, d = 1 / b, fraction = d;
  for (double k = 1; front > 0 && std::abs(c * d - 1) > kSeriesTolerance; ++k) {
    b += 2;
    d = 1 / (b + k * (a - k) * d), c = b + k * (a - k) / c;
    fraction *= c * d;
  }
  return front * fraction;
}

// By bisection of its logarithm.
double chi_square_quantile(double share, double freedom) {
  double low = -300, high = 300;
  while (high - low > 1e-12) {
    const double middle = (low + high) / 2;
    (gamma_tail(freedom / 2, std::exp(middle) / 2) > 1 - share ? low : high) = middle;
  }
  return std::exp(low);
}

}  // namespace itl::stats
