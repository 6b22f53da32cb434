#include "density/table/layout.hpp"

#include <cmath>
#include <stdexcept>

#include "density/column/rows.hpp"
#include "density/tuning.hpp"
#include "stats/quantile.hpp"

namespace itl::density {
namespace {

Scale::Place within_ends(const Scale& scale, double x) {
  const double inner = std::clamp(x, scale.fences[0], scale.fences[1]);
  const double u = (inner - scale.centre) / scale.spread;
  if (x == inner) return {u, 0};
  const double soft = (scale.fences[1] - scale.fences[0]) / 4;
  const double beyond = std::log(std::abs(x - inner) + soft) - std::log(soft);
  return {u + std::copysign(beyond * (soft / scale.spread), x - inner), -beyond};
}

// The width in u of the sliver that an unbounded tail would have.
double sliver(const Scale& scale, bool upper) {
  const double stretch = std::exp(within_ends(scale, scale.ends[upper]).log_stretch);
  return scale.tail_scales[upper] * stretch / scale.spread;
}

}  // namespace

Scale::Place Scale::place_of(double x) const {
  if (ends[0] <= x && x <= ends[1]) return within_ends(*this, x);
  const bool upper = x > ends[1];
  const Place end = within_ends(*this, ends[upper]);
  // In halves and logarithms, since the distance over the scale may overflow.
  const double half = tail_scales[upper] / 2;
  const double far = std::log(std::abs(x / 2 - ends[upper] / 2) + half) - std::log(half);
  const double u = end.u - (upper ? 1 : -1) * sliver(*this, upper) * std::expm1(-far);
  return {u, x < bounds[0] || x > bounds[1] ? -kInfinity : end.log_stretch - 2 * far};
}

double Scale::limit(bool upper) const { return place_of(bounds[upper]).u; }

double Scale::unbounded_value_at(double u) const {
  const double low = (fences[0] - centre) / spread, high = (fences[1] - centre) / spread;
  double x = centre + spread * std::clamp(u, low, high);
  if (const double beyond = u - std::clamp(u, low, high); beyond != 0) {
    const double soft = (high - low) / 4;
    x += std::copysign(spread * soft * std::expm1(std::abs(beyond) / soft), beyond);
  }
  return x;
}

double Scale::value_at(double u) const {
  return std::clamp(unbounded_value_at(u), ends[0], ends[1]);
}

bool Coded::has_gaps(Index first, Index count) const {
  for (Index a = 0; a < gaps.cols(); ++a) {
    if (std::count(gaps.col(a) + first, gaps.col(a) + first + count, 1.0)) return true;
  }
  return false;
}

Layout::Layout(std::vector<ColumnLayout> given) : columns(std::move(given)) {
  for (const ColumnLayout& column : columns) {
    const Index first_code = codes();
    if (column.codes()) offsets.push_back(codes() + column.codes());
    if (!column.is_numeric()) continue;
    const Scale& scale = column.scale;
    for (const Vector* pair : {&scale.fences, &scale.ends, &scale.tail_scales, &scale.bounds}) {
      if (length(*pair) != 2) throw std::invalid_argument("a column's scale lacks a pair of ends");
    }
    lows.push_back(scale.limit(false)), highs.push_back(scale.limit(true));
    row_lows.push_back(scale.place_of(scale.ends[0]).u);
    row_highs.push_back(scale.place_of(scale.ends[1]).u);
    rounding_variances.push_back(std::pow(scale.step / scale.spread, 2) / 12);
    first_atoms.push_back(first_code);
    for (double& atom : atom_places.emplace_back(scale.atoms)) atom = scale.place_of(atom).u;
  }
}

Coded Layout::code(const MatrixView& table, const Index* positions, Index first,
                   Index count) const {
  Coded coded{
      Columns(count, dims()), Columns(count, dims(), 1.0), {}, {}, Buffer<double>(count, 0.0)};
  for (Index c = 0, a = 0; c < length(columns); a += columns[c++].is_numeric()) {
    const auto& [levels, scale] = columns[c];
    const Index offset = offsets[coded.codes.size()], other = columns[c].codes() - 1;
    std::int32_t* codes = nullptr;
    if (other >= 0)
      codes = coded.codes.emplace_back(round_up(count, kMaxLanes), offset + other).data();
    const double log_spread = std::log(scale.spread);
    for (Index i = 0; i < count; ++i) {
      const double x = table(positions ? positions[i] : first + i, c);
      if (!std::isfinite(x)) {
        if (codes) codes[i] = kNoCode;
        if (levels) continue;
        if (coded.gaps.cols() == 0) coded.gaps = Columns(count, dims(), 0.0);
        coded.places(i, a) = coded.smooth(i, a) = 0, coded.gaps(i, a) = 1;
        continue;
      }
      if (levels) {
        if (0 <= x && x < levels) codes[i] = offset + static_cast<Index>(x);
        continue;
      }
      auto [u, log_stretch] = scale.place_of(x);
      const auto atom = std::lower_bound(scale.atoms.begin(), scale.atoms.end(), x);
      if (atom != scale.atoms.end() && *atom == x) {
        codes[i] = offset + (atom - scale.atoms.begin());
        coded.smooth(i, a) = 0, log_stretch = 0;
      }
      coded.places(i, a) = u, coded.log_stretch[i] += log_stretch - log_spread;
    }
  }
  return coded;
}

Scale read_scale(Columns values, const stats::Amounts& amounts, double low, double high,
                 Context& context) {
  // Kernels can follow the order of values that repeat, so only true spikes become codes.
  const ColumnRows rows = read_rows(std::move(values), amounts, Repeats::kSmooth, context);
  const Vector& x = rows.values;
  Scale scale;
  scale.centre = rows.centre, scale.spread = rows.spread, scale.step = rows.step;
  scale.atoms = rows.atoms, scale.bounds = {low, high};
  if (rows.atoms.empty() && rows.holds_levels) {
    scale.step = std::max(scale.step, rows.spread / length(x));
  }
  const double share = std::clamp(kFencedRows / total(rows.counts), kFencedShare, 0.25);
  const double lower = std::max(stats::weighted_quantile(x, rows.counts, share + 2 * kTie),
                                rows.centre - kFarthestFence * rows.spread);
  const double upper = std::min(stats::weighted_quantile(x, rows.counts, 1 - share),
                                rows.centre + kFarthestFence * rows.spread);
  const double room = kFenceRoom * std::max(upper - lower, rows.spread);
  scale.fences = {lower - room, upper + room};
  for (const bool end : {false, true}) {
    const double edge = end ? x.back() + rows.margin(end) : x.front() - rows.margin(end);
    scale.ends.push_back(std::clamp(edge, low, high));
    scale.tail_scales.push_back(kTableTail * std::max(rows.spacing(end), 1e-12 * rows.spread));
  }
  return scale;
}

}  // namespace itl::density
