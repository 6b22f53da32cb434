#include "density/table/refit.hpp"

#include <cmath>
#include <numeric>

#include "density/table/gap_filter.hpp"
#include "density/tuning.hpp"
#include "stats/decompositions.hpp"

namespace itl::density {
namespace {

using simd::kLanes, simd::Vec;

constexpr double kFaintRow = 4.3e-3;  // A kernel ignores the rows of which it has a smaller share.
constexpr double kLeastKernelRows = 0.9;
constexpr double kLeastVariance = 1e-15, kLeastShrinkage = 1e-9;  // They keep every kernel regular.
constexpr double kSizeFloor = 0.1;  // So that a kernel on a few equal rows is not typical either.

// The rows that one kernel accounts for, and its share of their counts.
struct Responsibilities {
  std::vector<Index> rows;
  Vector counts;
  Index kernel = 0;  // Its position in the mixture that shared them out.
};

struct Moments {
  double rows;
  Vector mean;
  Columns covariance;  // The lower half.
};

template <class Term>
double sum_over(Index rows, Term term) {
  Vec even{}, odd{};
  Index i = 0;
  for (; i + kLanes < rows; i += 2 * kLanes) even += term(i), odd += term(i + kLanes);
  return simd::sum(i < rows ? even + odd + term(i) : even + odd);
}

Moments moments_of(const Responsibilities& held, const Layout& layout, Columns places) {
  const Index n = length(held.rows), d = layout.dims();
  Columns weighted(n, 1);
  const Columns counts = column_of(held.counts);
  Moments found{total(held.counts), Vector(d), Columns(d, d, 0.0)};
  for (Index a = 0; a < d; ++a) {
    double *x = places.col(a), *w = weighted.col(0);
    const auto count = [&](Index i) { return simd::load(counts.col(0) + i); };
    found.mean[a] = sum_over(n, [&](Index i) { return count(i) * simd::load(x + i); }) / found.rows;
    for (Index i = 0; i < n; i += kLanes) {
      const Vec centred = simd::load(x + i) - found.mean[a];
      simd::store(x + i, centred), simd::store(w + i, count(i) * centred);
    }
    for (Index b = 0; b <= a; ++b) {
      const auto term = [&](Index i) { return simd::load(w + i) * simd::load(places.col(b) + i); };
      found.covariance(a, b) = sum_over(n, term) / found.rows;
    }
    found.covariance(a, a) += layout.rounding_variances[a] + kLeastVariance;
  }
  return found;
}

// The kernels' typical covariance. Each counts by its shape alone, so that a wide one in a tail
// does not swell the rest. Where the rows are few for their columns, its correlations are shrunk.
Columns typical_covariance(const std::vector<Moments>& all, Index d) {
  double rows = 0, log_size = 0;
  Vector variances(d, 0.0);
  for (const Moments& own : all) {
    rows += own.rows;
    for (Index a = 0; a < d; ++a) variances[a] += own.rows * own.covariance(a, a);
  }
  Columns typical(d, d, 0.0);
  for (const Moments& own : all) {
    double size = kSizeFloor;
    for (Index a = 0; a < d; ++a) size += own.covariance(a, a) * rows / variances[a] / d;
    log_size += own.rows / rows * std::log(size);
    for (Index b = 0; b < d; ++b) {
      for (Index a = b; a < d; ++a) typical(a, b) += own.rows / rows / size * own.covariance(a, b);
    }
  }
  const double shrinkage = std::pow((d + 1) / rows, 2), size = std::exp(log_size);
  for (Index b = 0; b < d; ++b) {
    typical(b, b) = size * typical(b, b) + std::exp(-rows);
    for (Index a = b + 1; a < d; ++a) typical(a, b) *= size / (1 + shrinkage + kLeastShrinkage);
  }
  return typical;
}

// A narrower kernel would gain from the rounding alone, and a wider one is flat.
double confined(double deviation, const Layout& layout, Index a) {
  const double least = kLeastTableSteps * std::sqrt(12 * layout.rounding_variances[a]);
  return std::min(std::max(deviation, least), layout.highs[a] - layout.lows[a]);
}

void set_normal(const Vector& mean, const Columns& covariance, const Layout& layout,
                KernelView<double> kernel) {
  if (kernel.dims == 0) return;
  const Columns whitening = stats::Cholesky(covariance, 0).inverse_transposed();
  for (Index a = 0; a < kernel.dims; ++a) {
    const double deviation = 1 / whitening(a, a);
    kernel.intercept(a) = mean[a];
    kernel.set_deviation(a, confined(deviation, layout, a));
    for (Index b = 0; b < a; ++b) {
      kernel.slopes(a)[b] = -whitening(b, a) * deviation;
      kernel.intercept(a) -= kernel.slopes(a)[b] * mean[b];
    }
  }
}

void set_chances(const Responsibilities& held, const Layout& layout, const Coded& coded,
                 const Prior& prior, KernelView<double> kernel) {
  Vector rates = prior.code_rows;
  const double all = total(held.counts);
  for (Index block = 0; block + 1 < length(layout.offsets); ++block) {
    double missing = 0;
    const std::int32_t* codes = coded.codes[block].data();
    for (Index i = 0; i < length(held.rows); ++i) {
      const std::int32_t code = codes[held.rows[i]];
      (code == kNoCode ? missing : rates[code]) += held.counts[i];
    }
    const double rows = std::max(all - missing, 0.0);
    const Index begin = layout.offsets[block], end = layout.offsets[block + 1];
    double sum = 0;
    for (Index c = begin; c < end; ++c)
      sum += rates[c] /= rows + prior.code_rows[c] / prior.chances[c];
    for (Index c = begin; c < end; ++c) kernel.log_chances()[c] = std::log(rates[c] / sum);
  }
}

// The moments ignore both the atoms and the cut at the limits. This moves each intercept and
// deviation until the cut density has the moments of the rows that are no atom.
void match_cut_moments(const Responsibilities& held, const Layout& layout, const Coded& coded,
                       const Columns& places, double prior_rows, KernelView<double> kernel) {
  const Index n = length(held.rows);
  const Columns counts = column_of(held.counts);
  const Columns smooth = coded.smooth.gather(held.rows.data(), n);
  Columns trends(n, 1);
  for (Index a = 0; a < kernel.dims; ++a) {
    for (Index i = 0; i < n; i += kLanes) {
      Vec trend{};
      for (Index b = 0; b < a; ++b) trend += kernel.slopes(a)[b] * simd::load(places.col(b) + i);
      simd::store(trends.col(0) + i, trend);
    }
    double &intercept = kernel.intercept(a), deviation = kernel.deviation(a);
    const double start = intercept, first_deviation = deviation;
    const double low = layout.lows[a], high = layout.highs[a];
    for (Index round = 0; round <= kCutRounds; ++round) {
      const double inverse = 1 / deviation, slack = kFarthestMean * deviation;
      Vec rows{}, seen[2] = {}, expected[2] = {};
      for (Index i = 0; i < n; i += kLanes) {
        const Vec count = simd::load(counts.col(0) + i) * simd::load(smooth.col(a) + i);
        const Vec mean = simd::min(
            simd::max(simd::load(trends.col(0) + i) + intercept, simd::broadcast(low - slack)),
            simd::broadcast(high + slack));
        const Vec z = (simd::load(places.col(a) + i) - mean) * inverse;
        rows += count, seen[0] += count * z, seen[1] += count * z * z;
        const Vec below = (mean - low) * inverse, above = (high - mean) * inverse;
        if (!simd::lanes_set(simd::min(below, above) < kNoCut)) continue;
        const Vec share = count / (1.0 - normal_above(below) - normal_above(above));
        const Vec at_low = simd::exp(-0.5 * below * below - kLogSqrt2Pi);
        const Vec at_high = simd::exp(-0.5 * above * above - kLogSqrt2Pi);
        expected[0] += share * (at_low - at_high),
            expected[1] -= share * (below * at_low + above * at_high);
      }
      const double real = simd::sum(rows), all = real + prior_rows;
      const double lean = simd::sum(seen[0]) + prior_rows * (start - intercept) * inverse;
      const double squares = simd::sum(seen[1]) + (real * layout.rounding_variances[a] +
                                                   prior_rows * first_deviation * first_deviation) *
                                                      inverse * inverse;
      const double cut_lean = simd::sum(expected[0]), cut_squares = all + simd::sum(expected[1]);
      const double variance = (cut_squares - cut_lean * cut_lean / all) / all;
      const double ratio = std::max(squares - lean * lean / all, 0.0) / all / variance;
      intercept += deviation * (lean - cut_lean) / all / std::max(variance, 0.3);
      if (round == kCutRounds) break;  // A new deviation would move the mean again.
      deviation = confined(deviation * std::sqrt(std::clamp(ratio, 0.1, 2.0)), layout, a);
    }
    kernel.set_deviation(a, deviation);
  }
}

// Each round closes a share of the distance to the maximum, which is about that of the cells that
// are there. The slowest parameter joins the two columns that have the fewest.
Index rounds_for(const Coded& coded) {
  Vector present(2, 1.0);
  for (Index a = 0; a < coded.gaps.cols(); ++a) {
    const double* gaps = coded.gaps.col(a);
    present.push_back(1 - std::accumulate(gaps, gaps + coded.rows(), 0.0) / coded.rows());
  }
  std::sort(present.begin(), present.end());
  return kRounds / std::max(present[0] * present[1], kLeastPresent);
}

class Refit {
 public:
  Refit(const Layout& layout, const Sample& sample, const Prior& prior, Context& context)
      : layout_(layout), sample_(sample), prior_(prior), context_(context), last_(layout) {
    const KernelView<double> standard = last_.add();
    for (Index a = 0; a < layout.dims(); ++a) standard.set_deviation(a, 1);
  }

  Mixture run(Index kernels) {
    Responsibilities all{first_indices(length(sample_.counts)), sample_.counts};
    std::vector<Responsibilities> responsibilities{std::move(all)};
    if (kernels == 1 && sample_.coded.gaps.cols() == 0) return maximised(responsibilities, true);
    // The early rounds only place the kernels roughly, which a part of many rows does as well.
    const Index n = sample_.coded.rows(),
                part = std::min(n, (kTrainedRows + kTrainedRowsPerKernel * kernels) / 4);
    responsibilities = share_out(seeded(kernels, responsibilities[0]), part, false);
    for (Index round = rounds_for(sample_.coded); round > 0; --round) {
      responsibilities = share_out(maximised(responsibilities, round == 1),
                                   round > kWholeRounds ? part : n, round == 1);
    }
    return maximised(responsibilities, true);
  }

 private:
  // The places of a kernel's rows. Each gap gets a draw from that kernel, given the rest of its
  // row.
  Columns places_of(const Responsibilities& held) const {
    const Coded& coded = sample_.coded;
    const Index n = length(held.rows), *rows = held.rows.data();
    if (coded.gaps.cols() == 0) return coded.places.gather(rows, n);
    Coded own{coded.places.gather(rows, n),
              coded.smooth.gather(rows, n),
              coded.gaps.gather(rows, n),
              {},
              {}};
    GapFilter filter(layout_, is_last_cut_);
    for (Index i = 0; i < n; i += kLanes) {
      if (!own.has_gaps(i, kLanes)) continue;
      filter.load(own, i);
      filter.fill(last_[held.kernel], rounds_ * coded.rows() + i, own.places, i);
    }
    return std::move(own.places);
  }

  // Kernels of one width, and with no slopes, on the first rows.
  Mixture seeded(Index kernels, const Responsibilities& all) const {
    const Moments whole = moments_of(all, layout_, places_of(all));
    const double narrowing = std::pow(kernels, -1.0 / std::max<Index>(layout_.dims(), 2));
    Mixture mixture(layout_);
    for (Index k = 0; k < std::min(kernels, sample_.coded.rows()); ++k) {
      const KernelView<double> kernel = mixture.add();
      for (Index a = 0; a < kernel.dims; ++a) {
        kernel.intercept(a) = sample_.coded.places(k, a);
        kernel.set_deviation(a, narrowing * std::sqrt(whole.covariance(a, a)));
      }
      for (const auto& codes : sample_.coded.codes) {
        if (codes[k] != kNoCode) kernel.log_chances()[codes[k]] = kSeedCode;
      }
    }
    return mixture;
  }

  std::vector<Responsibilities> share_out(Mixture next, Index n, bool cut) {
    const Mixture& mixture = last_ = std::move(next);
    is_last_cut_ = cut, ++rounds_;
    std::vector<Responsibilities> responsibilities(mixture.size());
    for (Index k = 0; k < mixture.size(); ++k) responsibilities[k].kernel = k;
    Buffer<double> tile(mixture.size() * kTileRows), logs(kTileRows);
    for (Index first = 0; first < n; first += kTileRows) {
      context_.checkpoint();
      const Index count = std::min(kTileRows, n - first);
      log_kernels(mixture, layout_, sample_.coded, first, cut, tile.data());
      normalise_tile(mixture.size(), count, tile.data(), logs.data());
      for (Index k = 0; k < mixture.size(); ++k) {
        const double* shares = &tile[k * kTileRows];
        for (Index i = 0; i < count; i += kLanes) {
          unsigned lanes = simd::lanes_set(
              (simd::load(shares + i) > std::min(kFaintRow, 0.49 / mixture.size())) &
              simd::first_lanes(count - i));
          for (; lanes; lanes &= lanes - 1) {
            const Index at = i + __builtin_ctz(lanes);
            responsibilities[k].rows.push_back(first + at);
            responsibilities[k].counts.push_back(shares[at] * sample_.counts[first + at]);
          }
        }
      }
    }
    const double least =
        std::min(kLeastKernelRows,
                 0.49 * std::reduce(&sample_.counts[0], &sample_.counts[0] + n) / mixture.size());
    const auto is_spent = [=](const Responsibilities& held) {
      return !(total(held.counts) > least);
    };
    responsibilities.erase(
        std::remove_if(responsibilities.begin(), responsibilities.end(), is_spent),
        responsibilities.end());
    return responsibilities;
  }

  Mixture maximised(const std::vector<Responsibilities>& responsibilities, bool cut) const {
    const Index d = layout_.dims();
    std::vector<Moments> moments;
    double rows = 0;
    for (const Responsibilities& held : responsibilities) {
      context_.checkpoint();
      rows += moments.emplace_back(moments_of(held, layout_, places_of(held))).rows;
    }
    const Columns typical = typical_covariance(moments, d);
    const double prior_rows = length(responsibilities) > 1 ? 1 + kShapeRows * d : kInfinity;
    Mixture mixture(layout_);
    for (Index k = 0; k < length(responsibilities); ++k) {
      context_.checkpoint();
      auto& [own_rows, mean, covariance] = moments[k];
      const double own_share = own_rows / (own_rows + prior_rows);
      for (Index b = 0; b < d; ++b) {
        for (Index a = b; a < d; ++a)
          covariance(a, b) = own_share * covariance(a, b) + (1 - own_share) * typical(a, b);
      }
      const KernelView<double> kernel = mixture.add();
      kernel.log_weight() = std::log(own_rows / rows);
      set_normal(mean, covariance, layout_, kernel);
      set_chances(responsibilities[k], layout_, sample_.coded, prior_, kernel);
      if (!cut) continue;
      match_cut_moments(responsibilities[k], layout_, sample_.coded, places_of(responsibilities[k]),
                        2 + kCutRows * d * d, kernel);
    }
    return mixture;
  }

  const Layout& layout_;
  const Sample& sample_;
  const Prior& prior_;
  Context& context_;
  Mixture last_;  // The one that last shared out the rows.
  bool is_last_cut_ = false;
  Index rounds_ = 0;
};

}  // namespace

Mixture fit_kernels(Index kernels, const Layout& layout, const Sample& sample, const Prior& prior,
                    Context& context) {
  return Refit(layout, sample, prior, context).run(kernels);
}

}  // namespace itl::density
