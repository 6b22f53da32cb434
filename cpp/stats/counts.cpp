#include "stats/counts.hpp"

#include <cmath>
#include <cstdint>

namespace itl::stats {

Amounts amounts_of(const double* weights, Index count) {
  if (!weights || count == 0) return {};
  const double *begin = weights, *end = begin + count;
  const auto [least, most] = std::minmax_element(begin, end);
  Buffer<double> values(begin, end);
  if (*most < 1e15 && std::all_of(begin, end, [](double w) { return w == std::rint(w); })) {
    return {std::move(values), {}};
  }
  const auto whole = [unit = *least](double w) {
    return w / unit < 1e8 && std::abs(w / unit - std::rint(w / unit)) < 1e-7;
  };
  const bool counts = std::all_of(begin, end, whole);
  for (double& w : values) w = counts ? std::rint(w / *least) : w / *most;
  return counts ? Amounts{std::move(values), {}} : Amounts{{}, std::move(values)};
}

Amounts amounts_at(const double* weights, const std::vector<Index>& positions) {
  std::vector<double> picked(weights ? positions.size() : 0);
  for (Index k = 0; k < length(picked); ++k) picked[k] = weights[positions[k]];
  return amounts_of(picked.data(), length(picked));
}

double Amounts::common_factor() const {
  std::int64_t factor = 0;
  for (Index i = 0; factor != 1 && i < length(counts); ++i) {
    factor = counts[i] < 9e15 ? std::gcd(factor, static_cast<std::int64_t>(counts[i])) : 1;
  }
  return std::max<double>(factor, 1);
}

double sample_size(const Amounts& amounts, Index rows) {
  double total = 0, squares = 0;
  for (Index i = 0; i < rows; ++i) {
    total += amounts.mass(i);
    squares += amounts.mass(i) * amounts.mass(i) / amounts.count(i);
  }
  return amounts.masses.empty() ? total : total * total / squares;
}

}  // namespace itl::stats
