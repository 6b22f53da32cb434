#include "reflection/cosine_sums.hpp"

#include <cmath>
#include <utility>

#include "infra/simd.hpp"
#include "infra/vectors.hpp"

namespace itl::reflection {
namespace {

using engine::Factor;
using simd::kLanes, simd::Vec;

constexpr Index kBand = 512;
constexpr double kLeastSum = 1e-3;  // Of the mean. The series' error is relative to that mean.

// The products of one cosine per axis that the kernel does not damp away.
struct Waves {
  std::vector<Index> offsets{0};  // Where each axis starts in a table of cosines, and its length.
  std::vector<Index> places;      // In that table: for each wave, one per axis.
  Vector factors;                 // For each wave, one per term.
};

// With s = (frequency times width)², z² multiplies a wave by 1 - s, and z⁴ by (1 - s)² + 2 - 4 s.
void add_wave(const Vector& squares, double height, const engine::Query& query, Waves& waves) {
  const auto moment = [&](Factor factor, double at_zero, double slope) {
    if (factor.kind == Factor::kSquare) return at_zero - slope * squares[factor.axis];
    return at_zero * length(squares) - slope * total(squares);
  };
  for (const auto& [f, g] : query.terms) {
    double value = f.kind == Factor::kOne ? 1 : moment(f, 1, 1);
    if (g.kind != Factor::kOne) value = value * moment(g, 1, 1) + (f == g ? moment(f, 2, 4) : 0);
    waves.factors.push_back(height * std::exp(-total(squares) / 2) * value);
  }
}

// `shares` are the widths over the spans. Returns no waves if there would be more than `most`.
Waves waves_for(const Vector& shares, const engine::Query& query, double depth, double most) {
  const Index d = length(shares);
  Waves waves;
  for (const double share : shares) {
    const double highest = std::sqrt(2 * depth) / (kPi * share);
    if (!(highest < most)) return {};
    waves.offsets.push_back(waves.offsets.back() + static_cast<Index>(highest) + 1);
  }
  std::vector<Index> orders(d, 0);
  Vector squares(d, 0.0);
  for (Index a = 0; a < d;) {
    if (length(waves.places) > most * d) return {};
    double height = 1;
    for (Index b = 0; b < d; ++b) {
      waves.places.push_back(waves.offsets[b] + orders[b]);
      height *= std::sqrt(2 * kPi) * shares[b] * (orders[b] ? 2 : 1);
    }
    add_wave(squares, height, query, waves);
    for (a = 0; a < d; orders[a] = 0, squares[a++] = 0) {
      squares[a] = std::pow(++orders[a] * kPi * shares[a], 2);
      if (total(squares) < 2 * depth && orders[a] < waves.offsets[a + 1] - waves.offsets[a]) break;
    }
  }
  return waves;
}

// The cycles per row that the images would take, through the engine or as products.
double rival_cycles(const Vector& shares, Index rows) {
  double images = 1;
  for (const double share : shares) images *= 1 + 13 * share;
  const Index d = length(shares);
  return d == 1 ? 80 * images : d == 2 ? 800 * images : 2.0 * rows * d;
}

}  // namespace

bool try_cosine_sums(const FoldedRows& rows, const engine::Query& query, double rtol,
                     engine::Sink& sink, Context& context) {
  const Columns &points = rows.points, &weights = rows.engine.weights();
  const Index n = points.rows(), d = points.cols(), terms = length(query.terms);
  if (rows.width.shape == engine::Shape::kFull) return false;
  Vector shares(d);
  for (Index a = 0; a < d; ++a)
    shares[a] = query.widths[a] / (rows.bounds.high[a] - rows.bounds.low[a]);
  const double cycles_per_wave = (2.0 * d + terms) / kMaxLanes * 2;
  const Waves waves = waves_for(shares, query, 5 - std::log(rtol * kLeastSum),
                                std::min(rival_cycles(shares, n) / cycles_per_wave, 1e5));
  const Index count = length(waves.places) / d, tasks = std::min<Index>(ceil_div(n, kBand), 64);
  if (count == 0) return false;

  // Calls use(i, weights, wave_at) for each of a task's vectors of rows.
  Columns first_cosines(n, d);
  const auto for_each_vector = [&](Index task, bool is_first, auto use) {
    Columns table(kLanes, waves.offsets.back());
    const Index size = round_up(ceil_div(n, tasks), kMaxLanes),
                end = std::min(n, (task + 1) * size);
    for (Index i = task * size; i < end; i += kLanes) {
      if (i % kBand == 0) context.checkpoint();
      for (Index a = 0; a < d; ++a) {
        const double low = rows.bounds.low[a], span = rows.bounds.high[a] - low;
        for (Index j = i; is_first && j < std::min(i + kLanes, n); ++j)
          first_cosines(j, a) = std::cos(kPi * ((points(j, a) - low) / span));
        const Vec first = simd::load(first_cosines.col(a) + i);
        Vec cosine = simd::broadcast(1), before = first;
        for (Index p = waves.offsets[a]; p < waves.offsets[a + 1]; ++p) {
          simd::store(table.col(p), cosine);
          before = std::exchange(cosine, 2.0 * first * cosine - before);
        }
      }
      const Vec weight = weights.cols()             ? simd::load(weights.col(0) + i)
                         : simd::first_lanes(n - i) ? simd::broadcast(1)
                                                    : Vec{};
      use(i, weight, [&](Index w) {
        Vec wave = simd::load(table.col(waves.places[w * d]));
        for (Index a = 1; a < d; ++a) wave *= simd::load(table.col(waves.places[w * d + a]));
        return wave;
      });
    }
  };

  const double cycles = cycles_per_wave * count * n;
  std::vector<Vector> parts(tasks, Vector(count));
  context.parallel_for(tasks, cycles, [&](Index task, int) {
    Buffer<double> lanes(count * kLanes, 0.0);
    for_each_vector(task, true, [&](Index, Vec weight, auto wave_at) {
      for (Index w = 0; w < count; ++w)
        simd::store(&lanes[w * kLanes], simd::load(&lanes[w * kLanes]) + weight * wave_at(w));
    });
    for (Index w = 0; w < count; ++w) parts[task][w] = simd::sum(simd::load(&lanes[w * kLanes]));
  });
  Vector amplitudes(count, 0.0);
  for (const Vector& part : parts) amplitudes = plus(std::move(amplitudes), part);

  Columns sums(n, terms);
  context.parallel_for(tasks, cycles, [&](Index task, int) {
    Buffer<double> lanes(count * kLanes);
    for_each_vector(task, false, [&](Index i, Vec weight, auto wave_at) {
      // The caller counts the twins at the row's own place.
      const Vec twins = rows.twins.cols() ? simd::load(rows.twins.col(0) + i) : Vec{};
      for (Index w = 0; w < count; ++w) {
        const Vec wave = wave_at(w);
        simd::store(&lanes[w * kLanes], (amplitudes[w] - (weight - twins) * wave) * wave);
      }
      for (Index t = 0; t < terms; ++t) {
        Vec even = t == 0 ? -twins : Vec{}, odd{};
        for (Index w = 0; w < count; ++w)
          odd = std::exchange(even,
                              odd + waves.factors[w * terms + t] * simd::load(&lanes[w * kLanes]));
        simd::store_first(sums.col(t) + i, even + odd, n - i);
      }
    });
  });
  const double least = kLeastSum * waves.factors[0] * amplitudes[0] - query.floor;
  if (!(*std::min_element(sums.col(0), sums.col(0) + n) > std::max(least, 0.0))) return false;
  sink.open(1);
  sink.take(0, {n, 0, nullptr, 0, sums.col(0), sums.stride()});
  return true;
}

}  // namespace itl::reflection
