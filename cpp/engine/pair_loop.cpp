#include "engine/pair_loop.hpp"

#include <array>

namespace itl::engine {
namespace {

constexpr std::array<double, kTile> filled(double value) {
  std::array<double, kTile> line{};
  for (double& entry : line) entry = value;
  return line;
}

alignas(64) constexpr std::array<double, kTile> kOnes = filled(1), kZeros = filled(0);

}  // namespace

const double* PairLoop::ones() { return kOnes.data(); }
const double* PairLoop::zeros() { return kZeros.data(); }

PairLoop::PairLoop(const Query& query) : dims_(length(query.widths)), targets_(dims_ * kGroup) {
  for (const double width : query.widths) scales_.push_back(kTileUnit / width);

  // Factors are stored only where terms multiply them.
  const bool keep = std::any_of(query.terms.begin(), query.terms.end(),
                                [](const Term& term) { return term.second.kind != Factor::kOne; });
  constexpr Index kFirstFactorPlane = 2;
  std::vector<Factor> held;
  steps_.reserve(query.terms.size());
  for (const Term& term : query.terms) {
    Step& step = steps_.emplace_back();
    for (const Factor& factor : {term.first, term.second}) {
      if (factor.kind == Factor::kOne) continue;
      const int f = step.factors++;
      const bool odd = factor.kind == Factor::kDifference;
      step.factor[f] = factor;
      step.unit /= odd ? kTileUnit : kTileUnit * kTileUnit;
      if (odd) step.parity = -step.parity;
      if (factor.kind == Factor::kRadius) {  // Plane 0 holds minus the squared radius.
        needs_radius_ = true;
        step.unit = -step.unit;
        continue;
      }
      step.is_unshared = !keep;
      if (step.is_unshared) continue;
      const Index position = std::find(held.begin(), held.end(), factor) - held.begin();
      step.plane[f] = kFirstFactorPlane + position;
      step.fill[f] = position == length(held);
      if (step.fill[f]) held.push_back(factor);
    }
  }
  planes_.resize((kFirstFactorPlane + length(held)) * kPlane);
}

}  // namespace itl::engine
