#include "stats/special_functions.hpp"

#include <utility>

namespace itl::stats {
namespace {

constexpr double kSeriesTolerance = 1e-14;

// 1 / (first + a₁ / (b₁ + a₂ / (b₂ + ...))) by Lentz's method, where term(k) is (aₖ, bₖ).
template <class Term>
double continued_fraction(double first, Term term) {
  double c = kInfinity, d = 1 / first, value = d;
  for (double k = 1; std::abs(c * d - 1) > kSeriesTolerance; ++k) {
    const auto [a, b] = term(k);
    d = 1 / (b + a * d), c = b + a / c;
    value *= c * d;
  }
  return value;
}

// The x > 0 at which a falling function takes this value, by bisection of log x.
template <class Falling>
double inverse_of(Falling falling, double value) {
  double low = -300, high = 300;
  while (high - low > 1e-12) {
    const double middle = (low + high) / 2;
    (falling(std::exp(middle)) > value ? low : high) = middle;
  }
  return std::exp(low);
}

}  // namespace

// Stirling's series, once Γ(a + 1) = a Γ(a) has raised the argument.
double log_gamma(double a) {
  double product = 1;
  for (; a < 12; ++a) product *= a;
  const double u = 1 / (a * a);
  const double series = (1.0 / 12 - u * (1.0 / 360 - u * (1.0 / 1260 - u / 1680))) / a;
  return (a - 0.5) * std::log(a) - a + kLogSqrt2Pi + series - std::log(product);
}

// The power series below the mean, and Legendre's continued fraction above it.
double gamma_tail(double a, double x) {
  if (!(x > 0)) return 1;
  const double front = std::exp(a * std::log(x) - x - log_gamma(a));
  if (x < a + 1) {
    double sum = 0;
    for (double k = a, term = 1 / a; term > kSeriesTolerance * sum; term *= x / ++k) sum += term;
    return std::max(1 - front * sum, 0.0);
  }
  const auto term = [=](double k) { return std::pair(k * (a - k), x + 1 - a + 2 * k); };
  return front > 0 ? front * continued_fraction(x + 1 - a, term) : 0;
}

// Gauss's continued fraction, on the side of the mean where it converges fast.
double beta_cdf(double a, double b, double x) {
  if (!(0 < x && x < 1)) return x >= 1;
  const double front = std::exp(a * std::log(x) + b * std::log1p(-x) + log_gamma(a + b) -
                                log_gamma(a) - log_gamma(b));
  const bool upper = x > (a + 1) / (a + b + 2);
  if (upper) std::swap(a, b), x = 1 - x;
  const auto term = [=](double k) {
    const double m = std::floor(k / 2), top = k == 2 * m ? m * (b - m) : -(a + m) * (a + b + m);
    return std::pair(top * x / ((a + k - 1) * (a + k)), 1.0);
  };
  const double area = front / a * continued_fraction(1, term);
  return upper ? 1 - area : area;
}

double chi_square_quantile(double share, double freedom) {
  return inverse_of([=](double x) { return gamma_tail(freedom / 2, x / 2); }, 1 - share);
}

double student_quantile(double share, double freedom) {
  // Beyond this it is the normal quantile to six digits, and log Γ would have fewer left.
  const double capped = std::min(freedom, 1e7);
  const auto tails = [=](double t) { return beta_cdf(capped / 2, 0.5, capped / (capped + t * t)); };
  return std::copysign(inverse_of(tails, 2 * std::min(share, 1 - share)), share - 0.5);
}

}  // namespace itl::stats
