#include "density/table/ensemble.hpp"

#include <cmath>
#include <stdexcept>

#include "stats/special_functions.hpp"

namespace itl::density {
namespace {

constexpr Index kBandRows = 4 * kTileRows;

Index pick(const double* log_chances, Index count, double uniform) {
  double left = 0;
  for (Index c = 0; c < count; ++c) left += std::exp(log_chances[c]);
  left *= uniform;
  Index c = 0;
  while (c + 1 < count && (left -= std::exp(log_chances[c])) >= 0) ++c;
  return c;
}

// The quantile of the standard normal distribution that is cut to [low, high].
double cut_quantile(double low, double high, double share) {
  const double under = stats::normal_cdf(low), over = stats::normal_cdf(-high),
               inside = 1 - under - over;
  return std::clamp(stats::normal_quantile(under + share * inside, over + (1 - share) * inside),
                    low, high);
}

}  // namespace

Ensemble::Ensemble(Layout layout, std::vector<Mixture> members)
    : layout_(std::move(layout)), members_(std::move(members)) {
  double below = 0;
  for (const Mixture& member : members_) {
    if (member.size() == 0) throw std::invalid_argument("a member of the estimate has no kernel");
    for (Index k = 0; k < member.size(); ++k) {
      kernels_.push_back(member[k]);
      weights_below_.push_back(below);
      below += std::exp(member[k].log_weight()) / length(members_);
    }
  }
}

void Ensemble::log_density(const MatrixView& rows, const double* folds, double* out,
                           Context& context) const {
  const Index members = length(members_);
  const double cycles = 3.0 * rows.rows * length(kernels_) * rows.cols;
  context.parallel_for(ceil_div(rows.rows, kBandRows), cycles, [&](Index task, int) {
    const Index first = task * kBandRows, count = std::min(kBandRows, rows.rows - first);
    const Coded coded = layout_.code(rows, nullptr, first, count);
    std::vector<Buffer<double>> logs;
    for (const Mixture& member : members_)
      logs.push_back(log_mixture(member, layout_, coded, context));
    const double log_members = std::log(folds ? members / 4 : members);
    Buffer<double> tile(members * kTileRows, 0.0);
    for (Index begin = 0; begin < count; begin += kTileRows) {
      const Index size = std::min(kTileRows, count - begin);
      for (Index m = 0; m < members; ++m) {
        for (Index i = 0; i < size; ++i) {
          const bool counts =
              !folds || leaves_out(m, static_cast<Index>(folds[first + begin + i]), members);
          tile[m * kTileRows + i] = counts ? logs[m][begin + i] : -kInfinity;
        }
      }
      normalise_tile(members, size, tile.data(), out + first + begin);
    }
    for (Index i = 0; i < count; ++i) out[first + i] += coded.log_stretch[i] - log_members;
  });
}

void Ensemble::draw_row(const MatrixView& uniforms, Index row, Vector& places, double* out) const {
  const auto after =
      std::upper_bound(weights_below_.begin() + 1, weights_below_.end(), uniforms(row, 0));
  const KernelView<const double> kernel = kernels_[after - weights_below_.begin() - 1];
  const double* log_chances = kernel.log_chances();
  for (Index c = 0, a = 0; c < length(layout_.columns); ++c) {
    const ColumnLayout& column = layout_.columns[c];
    const Scale& scale = column.scale;
    const Index code = pick(log_chances, column.is_numeric() ? column.codes() : column.levels,
                            uniforms(row, 2 * c + 1));
    log_chances += column.codes();
    if (!column.is_numeric()) {
      out[c] = code;
    } else if (code < length(scale.atoms)) {
      out[c] = scale.atoms[code];
      places[a++] = scale.place_of(out[c]).u;
    } else {
      // As for one column, the tails serve the scores and are not drawn from.
      const double low = layout_.row_lows[a], high = layout_.row_highs[a];
      const double deviation = kernel.deviation(a);
      double mean = kernel.intercept(a);
      for (Index b = 0; b < a; ++b) mean += kernel.slopes(a)[b] * places[b];
      mean = std::clamp(mean, low - kFarthestMean * deviation, high + kFarthestMean * deviation);
      places[a] =
          mean + deviation * cut_quantile((low - mean) / deviation, (high - mean) / deviation,
                                          uniforms(row, 2 * c + 2));
      out[c] = scale.value_at(places[a++]);
    }
  }
}

void Ensemble::draw(const MatrixView& uniforms, double* out, Context& context) const {
  const Index count = uniforms.rows, columns = length(layout_.columns);
  context.parallel_for(ceil_div(count, kBandRows), 400.0 * count * columns, [&](Index task, int) {
    Vector places(layout_.dims());
    for (Index i = task * kBandRows; i < std::min(count, (task + 1) * kBandRows); ++i) {
      draw_row(uniforms, i, places, out + i * columns);
    }
  });
}

}  // namespace itl::density
