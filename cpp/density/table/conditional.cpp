#include "density/table/conditional.hpp"

#include <limits>
#include <numeric>

#include "density/table/gap_filter.hpp"

namespace itl::density {
namespace {

using simd::kLanes, simd::Vec;

constexpr double kLogOfNothing = -1e300;
constexpr double kFaintKernel = 1e-8;  // Of a row's conditional mass. Such a one is left out.
constexpr double kQuantileError = 1e-10;

// A sum of terms exp(log) factor, as exp(top) sum.
struct LogSum {
  Vec top = simd::broadcast(kLogOfNothing), sum{};

  ITL_INLINE void add(Vec log, Vec factor = simd::broadcast(1)) {
    const Vec ratio = simd::exp(-simd::abs(log - top));
    sum = log > top ? sum * ratio + factor : sum + factor * ratio;
    top = simd::max(top, log);
  }
  Vec log() const { return top + simd::log(sum); }
};

// Where a column stands among the numbers and among the blocks of codes, or -1.
struct Position {
  Index number, block;
};

std::vector<Position> positions_of(const Layout& layout) {
  std::vector<Position> positions;
  Index numbers = 0, blocks = 0;
  for (const ColumnLayout& column : layout.columns)
    positions.push_back({column.is_numeric() ? numbers++ : -1, column.codes() ? blocks++ : -1});
  return positions;
}

// A kernel along one column of numbers, over its density at the rest of the row. Its mass is
// exp(log_peak) width.
struct Slice {
  CutNormal normal;
  Vec log_peak, width;
};

ITL_INLINE Vec later_columns(const GapFilter::Cell& cell, Vec place) {
  return (cell.slope - 0.5 * cell.curvature * (place - cell.place)) * (place - cell.place);
}

ITL_INLINE Vec log_along(const GapFilter::Cell& cell, Vec place) {
  const Vec z = (place - cell.prior.centre) * cell.prior.inverse;
  return later_columns(cell, place) - 0.5 * z * z;
}

ITL_INLINE Slice slice_of(const GapFilter::Cell& cell, double low, double high) {
  const CutNormal& prior = cell.prior;
  const Vec precision = prior.inverse * prior.inverse,
            variance = 1.0 / (precision + cell.curvature);
  const Vec mean = cell.place + ((prior.centre - cell.place) * precision + cell.slope) * variance;
  const CutNormal normal(mean, square_root(variance), low, high);
  const Vec top = clamped(mean, low, high), z = (top - normal.centre) * normal.inverse;
  return {normal, log_along(cell, top) + 0.5 * z * z,
          normal.inside * normal.deviation * prior.inverse / prior.inside};
}

// One kernel after another, at a vector of rows.
class Expansion {
 public:
  Expansion(const Layout& layout, const Coded& rows, Index first)
      : filter(layout, true), rows_(rows), first_(first), chances_(rows.codes.size()) {
    filter.load(rows, first);
  }

  void expand(GapFilter::Kernel kernel) {
    joint_ = filter.expand(kernel);
    for (Index block = 0; block < length(chances_); ++block) {
      for (int lane = 0; lane < kLanes; ++lane)
        chances_[block][lane] = kernel.log_chance(rows_.codes[block][first_ + lane]);
      joint_ += chances_[block];
    }
  }

  // The kernel's density without one cell's own factor is exp(log_rest) times the cell's width.
  Vec log_rest(Position at) {
    const Vec rest = at.block < 0 ? joint_ : joint_ - chances_[at.block];
    return at.number < 0 ? rest : rest - filter.cell(at.number).log_height;
  }
  Vec log_joint() const { return joint_; }

  GapFilter filter;

 private:
  const Coded& rows_;
  Index first_;
  Buffer<Vec> chances_;
  Vec joint_;
};

// The log chance that a column's number is no atom.
double log_smooth(const Layout& layout, GapFilter::Kernel kernel, Index a) {
  const Index atoms = length(layout.atom_places[a]);
  return atoms ? kernel.log_chances()[layout.first_atoms[a] + atoms] : 0;
}

// Calls add(i, the log mass of atom i).
template <class Add>
void for_atoms(const Layout& layout, GapFilter::Kernel kernel, Index a, const GapFilter::Cell& cell,
               Vec rest, Add add) {
  for (Index i = 0; i < length(layout.atom_places[a]); ++i) {
    add(i, rest + kernel.log_chances()[layout.first_atoms[a] + i] +
               later_columns(cell, simd::broadcast(layout.atom_places[a][i])));
  }
}

// A row's conditional distribution: masses on values, and a sum of cut normal densities.
class Distribution {
 public:
  Distribution(const ColumnLayout& column, double low, double high, Index kernels)
      : scale_(column.scale), low_(low), high_(high), normals_(kernels, kFields, 0.0) {
    values_ = column.is_numeric() ? scale_.atoms : Vector(column.levels);
    if (!column.is_numeric()) std::iota(values_.begin(), values_.end(), 0.0);
  }

  Index values() const { return length(values_); }

  // From a lane of each. The slices' masses take the place of their `log_peak`.
  void set(const Buffer<Vec>& masses, const Buffer<Slice>& slices, int lane) {
    running_.assign(1, 0.0);
    for (const Vec& mass : masses) running_.push_back(running_.back() + mass[lane]);
    size_ = 0, smooth_ = 0;
    for (const auto& [normal, mass, width] : slices) {
      if (!(mass[lane] > kFaintKernel)) continue;
      smooth_ += normals_(size_, kMass) = mass[lane];
      normals_(size_, kCentre) = normal.centre[lane];
      normals_(size_, kDeviation) = normal.deviation[lane];
      normals_(size_, kInverse) = normal.inverse[lane];
      normals_(size_++, kHeight) = mass[lane] / normal.inside[lane];
    }
    for (Index k = size_; k % kLanes; ++k) {
      normals_(k, kMass) = normals_(k, kHeight) = normals_(k, kCentre) = 0;
      normals_(k, kDeviation) = normals_(k, kInverse) = 1;
    }
    total_ = smooth_ + running_.back(), cut_off_ = 0;
    cut_off_ = smooth_at(low_).below;
  }

  double cdf(double x) const {
    const Index passed = std::upper_bound(values_.begin(), values_.end(), x) - values_.begin();
    return (smooth_below(x) + running_[passed]) / total_;
  }

  double quantile(double share) const {
    const double wanted = share * total_;
    const auto is_short = [&](const double& value) {
      return smooth_below(value) + running_[&value - values_.data() + 1] < wanted;
    };
    const Index next =
        std::partition_point(values_.begin(), values_.end(), is_short) - values_.begin();
    if (size_ == 0) return values_[std::min(next, values() - 1)];
    const double left = wanted - running_[next];
    if (next < values() && smooth_below(values_[next]) <= left) return values_[next];
    return scale_.value_at(left <= 0 ? low_ : share >= 1 ? high_ : place_with(left));
  }

  // Of a function of the value, by Gauss and Hermite's rule of three points for each kernel.
  template <class Function>
  double mean(Function function) const {
    double sum = 0;
    for (Index i = 0; i < values(); ++i)
      sum += (running_[i + 1] - running_[i]) * function(values_[i]);
    for (Index k = 0; k < size_; k += kLanes) {
      const CutNormal normal(field(kCentre, k), field(kDeviation, k), low_, high_);
      const auto moments = normal.moments();
      const Vec middle = normal.centre + normal.deviation * moments.mean;
      const Vec reach = normal.deviation * square_root(3.0 * moments.variance);
      for (int lane = 0; lane < std::min<Index>(kLanes, size_ - k); ++lane) {
        const auto at = [&](int side) {
          return function(scale_.unbounded_value_at(middle[lane] + side * reach[lane])) / 6;
        };
        sum += normals_(k + lane, kMass) * (at(-1) + 4 * at(0) + at(1));
      }
    }
    return sum / total_;
  }

 private:
  enum Field { kMass, kCentre, kDeviation, kInverse, kHeight, kFields };
  Vec field(Field name, Index k) const { return simd::load(normals_.col(name) + k); }

  struct Point {
    double below, density;
  };
  Point smooth_at(double place) const {
    Vec below{}, density{};
    for (Index k = 0; k < size_; k += kLanes) {
      const Vec z = (place - field(kCentre, k)) * field(kInverse, k);
      below += field(kHeight, k) * normal_above(-z);
      density += field(kHeight, k) * field(kInverse, k) * simd::exp(-0.5 * z * z - kLogSqrt2Pi);
    }
    return {simd::sum(below) - cut_off_, simd::sum(density)};
  }

  double smooth_below(double x) const {
    if (size_ == 0 || x <= scale_.ends[0]) return 0;
    if (x >= scale_.ends[1]) return smooth_;
    return std::clamp(smooth_at(scale_.place_of(x).u).below, 0.0, smooth_);
  }

  // Newton's method within a shrinking bracket, from the heaviest kernel.
  double place_with(double below) const {
    const double* masses = normals_.col(kMass);
    double low = low_, high = high_;
    double place = normals_(std::max_element(masses, masses + size_) - masses, kCentre);
    for (int steps = 0; steps < 100; ++steps) {
      if (!(low < place && place < high) || steps % 8 == 7) place = low / 2 + high / 2;
      const Point at = smooth_at(place);
      if (std::abs(at.below - below) < kQuantileError || place == low || place == high) break;
      (at.below < below ? low : high) = place;
      place += (below - at.below) / at.density;
    }
    return std::clamp(place, low, high);
  }

  const Scale& scale_;
  double low_, high_;
  Vector values_, running_;
  Columns normals_;
  Index size_ = 0;
  double smooth_ = 0, total_ = 0, cut_off_ = 0;
};

// Calls work(coded rows, the first of a vector among them, its first in the table) for all rows.
template <class Work>
void for_vectors(const Ensemble& ensemble, const MatrixView& rows, Context& context, Work work) {
  const double cycles = 20.0 * rows.rows * length(ensemble.kernels()) * rows.cols;
  context.parallel_for(ceil_div(rows.rows, kTileRows), cycles, [&](Index task, int) {
    const Index first = task * kTileRows, count = std::min(kTileRows, rows.rows - first);
    const Coded coded = ensemble.layout().code(rows, nullptr, first, count);
    for (Index i = 0; i < count; i += kLanes) {
      context.checkpoint();
      Expansion expansion(ensemble.layout(), coded, i);
      work(expansion, first + i, std::min<Index>(kLanes, count - i));
    }
  });
}

}  // namespace

void cell_surprises(const Ensemble& ensemble, const MatrixView& rows, const double* folds,
                    double* out, Context& context) {
  const Layout& layout = ensemble.layout();
  const std::vector<Position> positions = positions_of(layout);
  const Index members = length(ensemble.members());
  for_vectors(ensemble, rows, context, [&](Expansion& expansion, Index first, Index count) {
    std::vector<LogSum> found(rows.cols), possible(rows.cols);
    for (Index m = 0; m < members; ++m) {
      Vec silence{};
      for (Index lane = 0; folds && lane < count; ++lane) {
        if (!leaves_out(m, static_cast<Index>(folds[first + lane]), members))
          silence[lane] = kLogOfNothing;
      }
      for (Index k = 0; k < ensemble.members()[m].size(); ++k) {
        const GapFilter::Kernel kernel = ensemble.members()[m][k];
        expansion.expand(kernel);
        const Vec joint = expansion.log_joint() + silence;
        for (Index c = 0; c < rows.cols; ++c) {
          const Vec rest = expansion.log_rest(positions[c]) + silence;
          const Index a = positions[c].number;
          if (a < 0) {
            found[c].add(joint), possible[c].add(rest);
            continue;
          }
          const GapFilter::Cell& cell = expansion.filter.cell(a);
          const Slice slice = slice_of(cell, layout.lows[a], layout.highs[a]);
          const Vec smooth = rest + log_smooth(layout, kernel, a), width = cell.width * slice.width;
          const Vec here = smooth + log_along(cell, cell.place);
          found[c].add(cell.is_smooth ? here : joint, cell.is_smooth ? width : cell.width);
          possible[c].add(smooth + slice.log_peak, width);
          for_atoms(layout, kernel, a, cell, rest,
                    [&](Index, Vec mass) { possible[c].add(mass, cell.width); });
        }
      }
    }
    for (Index c = 0; c < rows.cols; ++c) {
      const Vec surprise = simd::max(possible[c].log() - found[c].log(), Vec{});
      const Scale& scale = layout.columns[c].scale;
      for (Index lane = 0; lane < count; ++lane) {
        const double x = rows(first + lane, c);
        const Index a = positions[c].number;
        const bool is_smooth = a >= 0 && expansion.filter.cell(a).is_smooth[lane];
        out[(first + lane) * rows.cols + c] =
            std::isfinite(x) ? surprise[lane] - (is_smooth ? scale.place_of(x).log_stretch : 0)
                             : std::numeric_limits<double>::quiet_NaN();
      }
    }
  });
}

void summarise_conditionals(const Ensemble& ensemble, const MatrixView& rows, Index column,
                            Summary summary, const MatrixView& arguments, double* out,
                            Context& context) {
  const Layout& layout = ensemble.layout();
  const Position at = positions_of(layout)[column];
  const Index a = at.number, kernels = a < 0 ? 0 : length(ensemble.kernels());
  const double low = a < 0 ? 0 : layout.row_lows[a], high = a < 0 ? 0 : layout.row_highs[a];
  for_vectors(ensemble, rows, context, [&](Expansion& expansion, Index first, Index count) {
    Distribution distribution(layout.columns[column], low, high, kernels);
    std::vector<LogSum> sums(distribution.values());
    Buffer<Slice> slices;
    slices.reserve(kernels);
    LogSum all;
    for (const GapFilter::Kernel kernel : ensemble.kernels()) {
      if (a < 0) {
        expansion.expand(kernel);
        const Vec rest = expansion.log_rest(at);
        for (Index i = 0; i < length(sums); ++i)
          sums[i].add(rest + kernel.log_chances()[layout.offsets[at.block] + i]);
        continue;
      }
      // The first expansion finds the place about which to make the second.
      GapFilter::Cell& cell = expansion.filter.cell(a);
      cell.place = Vec{}, cell.is_smooth = Vec{} == 0;
      if (a + 1 < layout.dims()) {
        expansion.filter.expand(kernel);
        cell.place = clamped(slice_of(cell, low, high).normal.centre, low, high);
      }
      expansion.expand(kernel);
      const Vec rest = expansion.log_rest(at);
      Slice& slice = slices.emplace_back(slice_of(cell, low, high));
      slice.log_peak += rest + log_smooth(layout, kernel, a), slice.width *= cell.width;
      all.add(slice.log_peak, slice.width);
      for_atoms(layout, kernel, a, cell, rest,
                [&](Index i, Vec mass) { sums[i].add(mass, cell.width); });
    }
    for (const LogSum& sum : sums) all.add(sum.top, sum.sum);
    const auto share = [&](Vec log, Vec factor) {
      return simd::exp(log - all.top) * factor / all.sum;
    };
    Buffer<Vec> masses;
    for (const LogSum& sum : sums) masses.push_back(share(sum.top, sum.sum));
    for (Slice& slice : slices) slice.log_peak = share(slice.log_peak, slice.width);

    for (Index lane = 0; lane < count; ++lane) {
      distribution.set(masses, slices, lane);
      for (Index j = 0; j < arguments.cols; ++j) {
        if (j % 1024 == 1023) context.checkpoint();
        const double argument = arguments(first + lane, j);
        double& result = out[(first + lane) * arguments.cols + j];
        switch (summary) {
          case Summary::kCdf:
            result = distribution.cdf(argument);
            break;
          case Summary::kQuantile:
            result = distribution.quantile(argument);
            break;
          case Summary::kMean:
            result = distribution.mean([](double x) { return x; });
            break;
          case Summary::kMeanOfExp:
            result = distribution.mean([](double x) { return std::exp(x); });
        }
      }
    }
  });
}

}  // namespace itl::density
