#include "density/column/curve.hpp"

#include <cmath>
#include <stdexcept>

#include "stats/special_functions.hpp"

namespace itl::density {
namespace {

constexpr double kAtomReach = 9;  // In atom widths.

// The integral of a density that runs from exp(from) to exp(to) over this width.
double segment_mass(double width, double from, double to) {
  const double fall = std::abs(to - from);
  const double mean =
      fall > 1e-3 ? -std::expm1(-fall) / fall : 1 - fall * (0.5 - fall * (1 / 6.0 - fall / 24));
  return width * std::exp(std::max(from, to)) * mean;
}

// The number of values that are at most x, with no branch to mispredict.
Index count_up_to(const Vector& ascending, double x) {
  if (ascending.empty()) return 0;
  const double* first = ascending.data();
  for (Index left = length(ascending); left > 1; left -= left / 2) {
    first += first[left / 2] <= x ? left / 2 : 0;
  }
  return first - ascending.data() + (*first <= x);
}

void check(const CurveParts& p) {
  const bool pairs = length(p.tail_scales) == 2 && length(p.bounds) == 2 && length(p.extremes) == 2;
  const bool tabled = p.logs.size() == p.knots.size() && p.held_out_logs.size() == p.knots.size();
  if (!pairs || !tabled || length(p.knots) < 2 || p.atoms.size() != p.atom_masses.size()) {
    throw std::invalid_argument("the parts of the estimate do not fit each other");
  }
}

}  // namespace

double table_mass(const Vector& knots, const Vector& logs) {
  double mass = 0;
  for (Index k = 1; k < length(knots); ++k) {
    mass += segment_mass(knots[k] - knots[k - 1], logs[k - 1], logs[k]);
  }
  return mass;
}

Curve::Curve(CurveParts parts) : parts_(std::move(parts)), log_total_(0) {
  const CurveParts& p = parts_;
  check(p);
  below_ = {tail_beyond(0, 0)};
  for (Index k = 1; k < length(p.knots); ++k) {
    below_.push_back(below_.back() +
                     segment_mass(p.knots[k] - p.knots[k - 1], p.logs[k - 1], p.logs[k]));
  }
  const double all = below_.back() + tail_beyond(1, 0) + total(p.atom_masses);
  log_total_ = std::log(all);
  below_ = scaled(std::move(below_), 1 / all);
  tails_[0] = below_[0], tails_[1] = tail_beyond(1, 0);
  atoms_before_ = {0};
  for (Index a = 0; a < length(p.atoms); ++a) {
    const double x = p.atoms[a], mass = p.atom_masses[a] / all;
    const double inside = stats::normal_cdf((p.bounds[1] - x) / p.atom_width) -
                          stats::normal_cdf((p.bounds[0] - x) / p.atom_width);
    atom_starts_.push_back(smooth_below(x) + atoms_before_.back());
    atoms_before_.push_back(atoms_before_.back() + mass);
    atom_heights_.push_back(std::log(mass / inside) - std::log(p.atom_width) - kLogSqrt2Pi);
  }
}

Index Curve::segment_of(double x) const {
  return std::clamp<Index>(count_up_to(parts_.knots, x) - 1, 0, length(parts_.knots) - 2);
}

double Curve::smooth_log(double x, const Vector& logs) const {
  const Vector& knots = parts_.knots;
  if (x < parts_.bounds[0] || x > parts_.bounds[1]) return -kInfinity;
  if (x < knots.front() || x > knots.back()) {
    const bool upper = x > knots.back();
    const double scale = parts_.tail_scales[upper];
    // In halves and logarithms, since the distance over the scale may overflow.
    const double half = upper ? x / 2 - knots.back() / 2 : knots.front() / 2 - x / 2;
    return (upper ? logs.back() : logs.front()) - log_total_ -
           2 * (std::log(half + scale / 2) - std::log(scale / 2));
  }
  const Index k = segment_of(x);
  const double share = x > knots[k] ? (x - knots[k]) / (knots[k + 1] - knots[k]) : 0;
  return logs[k] + share * (logs[k + 1] - logs[k]) - log_total_;
}

// `left_out` is a mass to take from an atom at x.
double Curve::with_atoms(double x, double smooth, double left_out) const {
  const CurveParts& p = parts_;
  if (p.atoms.empty() || p.atom_width == 0 || smooth == -kInfinity) return smooth;
  const double reach = kAtomReach * p.atom_width;
  Index a = count_up_to(p.atoms, x + reach) - 1;
  for (; a >= 0 && p.atoms[a] >= x - reach; --a) {
    const double z = (x - p.atoms[a]) / p.atom_width;
    double own = atom_heights_[a] - z * z / 2;
    if (z == 0 && left_out > 0) own += std::log(std::max(1 - left_out / p.atom_masses[a], 0.0));
    smooth = std::max(own, smooth) + std::log1p(std::exp(-std::abs(own - smooth)));
  }
  return smooth;
}

double Curve::held_out_log_density(double x) const {
  const double row = std::min(1 / parts_.observations, 0.5);
  return with_atoms(x, smooth_log(x, parts_.held_out_logs), row) - std::log1p(-row);
}

// The mass of a tail from this distance beyond its knot to its bound.
double Curve::tail_beyond(Index end, double distance) const {
  const CurveParts& p = parts_;
  const double scale = p.tail_scales[end], height = end ? p.logs.back() : p.logs.front();
  const double room = end ? p.bounds[1] - p.knots.back() : p.knots.front() - p.bounds[0];
  const double share = 1 / (1 + distance / scale) - 1 / (1 + room / scale);
  return std::exp(height - log_total_) * scale * std::max(share, 0.0);
}

double Curve::smooth_below(double x) const {
  const Vector& knots = parts_.knots;
  if (x <= knots.front()) return tail_beyond(0, knots.front() - x);
  if (x >= knots.back()) return below_.back() + (tails_[1] - tail_beyond(1, x - knots.back()));
  const Index k = segment_of(x);
  const double from = parts_.logs[k] - log_total_;
  return std::min(below_[k] + segment_mass(x - knots[k], from, smooth_log(x, parts_.logs)),
                  below_[k + 1]);
}

double Curve::cdf(double x) const {
  const CurveParts& p = parts_;
  if (x >= p.bounds[1]) return 1;
  const double place = x < p.extremes[0]    ? std::min(x, p.knots.front())
                       : x >= p.extremes[1] ? std::max(x, p.knots.back())
                                            : x;
  return std::min(smooth_below(place) + atoms_before_[count_up_to(p.atoms, x)], 1.0);
}

double Curve::table_quantile(double below) const {
  const CurveParts& p = parts_;
  const Index k = std::clamp<Index>(count_up_to(below_, below) - 1, 0, length(below_) - 2);
  const double held = below_[k + 1] - below_[k], rise = p.logs[k + 1] - p.logs[k];
  double share = held > 0 ? std::clamp((below - below_[k]) / held, 0.0, 1.0) : 1;
  // Measured from the higher end, where nothing overflows.
  const auto along = [](double mass, double fall) {
    return fall < 1e-12 ? mass : std::min(-std::log1p(mass * std::expm1(-fall)) / fall, 1.0);
  };
  share = rise > 0 ? 1 - along(1 - share, rise) : along(share, -rise);
  return std::clamp(p.knots[k] + share * (p.knots[k + 1] - p.knots[k]), p.extremes[0],
                    p.extremes[1]);
}

double Curve::smooth_quantile(Split place) const {
  const CurveParts& p = parts_;
  const auto into_tail = [&](Index end, double mass) {
    const double room = end ? p.bounds[1] - p.knots.back() : p.knots.front() - p.bounds[0];
    const double cut = 1 / (1 + room / p.tail_scales[end]);
    return p.tail_scales[end] * (1 / (cut + std::max(mass, 0.0) / tails_[end] * (1 - cut)) - 1);
  };
  if (place.below < tails_[0]) return p.knots.front() - into_tail(0, place.below);
  if (place.above < tails_[1]) return p.knots.back() + into_tail(1, place.above);
  return table_quantile(place.below);
}

// The atom at this share of the mass, or else `smooth` of its place among the mass of no atom.
template <class Smooth>
double Curve::atom_or(double share, Smooth smooth) const {
  const CurveParts& p = parts_;
  const Index passed = count_up_to(atom_starts_, share);
  const double before = atoms_before_[passed];
  if (passed && share <= atom_starts_[passed - 1] + (before - atoms_before_[passed - 1])) {
    return p.atoms[passed - 1];
  }
  const Split place{share - before, (1 - share) - (atoms_before_.back() - before)};
  return std::clamp(smooth(place), p.bounds[0], p.bounds[1]);
}

double Curve::quantile(double share) const {
  return atom_or(share, [&](Split place) { return smooth_quantile(place); });
}

double Curve::draw(double uniform) const {
  return atom_or(uniform, [&](Split place) {
    const double share = place.below / (below_.back() + tails_[1]);
    return table_quantile(tails_[0] + share * (below_.back() - tails_[0]));
  });
}

}  // namespace itl::density
