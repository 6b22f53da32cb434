#include "reflection/images.hpp"

#include <cmath>
#include <stdexcept>

namespace itl::reflection {
namespace {

constexpr Index kBatchValues = 1 << 20;
constexpr Index kMostImages = 200'000;  // Of one point.

class Mirrors {
 public:
  Mirrors(const Bounds& bounds, const Width& width)
      : bounds_(bounds), adds_(width.shape != engine::Shape::kFull), image_(width.dims) {
    for (Index a = 0; a < width.dims; ++a) {
      double deviation = width.diagonal(a);
      for (Index b = 0; !adds_ && b < a; ++b) {
        deviation = std::hypot(deviation, width.values[a * width.dims + b]);
      }
      deviations_.push_back(deviation);
      if (bounds.low[a] > -kInfinity || bounds.high[a] < kInfinity) axes_.push_back(a);
    }
  }

  // Appends the images of one point to `found`, row by row, and returns their number.
  Index collect(const Columns& points, Index row, double reach, std::vector<double>& found) {
    for (Index a = 0; a < points.cols(); ++a) image_[a] = points(row, a);
    count_ = 0;
    if (reach >= 0) reflect_from(0, reach * reach, found);
    return count_;
  }

 private:
  // Finds the images whose first reflected axis is axes_[first] or a later one.
  void reflect_from(Index first, double budget, std::vector<double>& found) {
    for (Index k = first; k < length(axes_); ++k) {
      const Index a = axes_[k];
      const double x = image_[a];
      for (const double side : {-1.0, 1.0}) {
        const double wall = side < 0 ? bounds_.low[a] : bounds_.high[a];
        const double near = side * (wall - x), span = bounds_.high[a] - bounds_.low[a];
        // Beyond a wall, images lie at near, 2 span - near, 2 span + near, 4 span - near, ...
        for (Index turn = 0;; ++turn) {
          const double beyond = turn == 0  ? near
                                : turn % 2 ? (turn + 1) * span - near
                                           : turn * span + near;
          const double cost = std::pow(beyond / deviations_[a], 2);
          if (!(cost <= budget && cost < kInfinity)) break;
          if (++count_ > kMostImages) {
            throw std::invalid_argument(
                "the bounds mirror each point too many times: bound fewer columns, or use a "
                "bandwidth that is small beside the bounds");
          }
          image_[a] = wall + side * beyond;
          found.insert(found.end(), image_.begin(), image_.end());
          reflect_from(k + 1, adds_ ? budget - cost : budget, found);
        }
      }
      image_[a] = x;
    }
  }

  const Bounds& bounds_;
  bool adds_;  // Whether squared distances add up over the axes.
  std::vector<double> deviations_, image_;
  std::vector<Index> axes_;
  Index count_ = 0;
};

double folded(double value, double low, double high) {
  if (low <= value && value <= high) return value;
  const double span = high - low, wall = value < low ? low : high;
  value = span < kInfinity ? low + std::abs(std::remainder(value - low, 2 * span))
                           : wall + (wall - value);
  return std::isnan(value) ? wall : std::clamp(value, low, high);
}

}  // namespace

void for_each_image(const Columns& points, const Bounds& bounds, const Width& width,
                    const std::function<double(Index)>& reach,
                    const std::function<void(const Columns&, const std::vector<Index>&)>& take) {
  if (bounds.empty()) return;
  Mirrors mirrors(bounds, width);
  std::vector<double> found;
  std::vector<Index> rows;
  for (Index i = 0; i < points.rows(); ++i) {
    rows.insert(rows.end(), mirrors.collect(points, i, reach(i), found), i);
    if (rows.empty() || (length(found) < kBatchValues && i + 1 < points.rows())) continue;
    take(Columns(MatrixView{found.data(), length(rows), points.cols(), points.cols(), 1}), rows);
    found.clear();
    rows.clear();
  }
}

void fold(const MatrixView& rows, const Bounds& bounds, double* out) {
  for (Index i = 0; i < rows.rows; ++i) {
    for (Index a = 0; a < rows.cols; ++a)
      *out++ = folded(rows(i, a), bounds.low[a], bounds.high[a]);
  }
}

void for_each_preimage(double y, const Bounds& bounds, double reach,
                       const std::function<void(double, double)>& take) {
  const double low = bounds.low[0], high = bounds.high[0], period = 2 * (high - low);
  const double bottom = low > -kInfinity ? low - (y - low) : low;
  take(bottom, y);
  if (period == kInfinity) {
    if (high < kInfinity) take(high + (high - y), kInfinity);
    return;
  }
  const double turns = reach / period + 1;
  if (2 * turns > kMostImages) {
    throw std::invalid_argument("bandwidth is too many times the span of bounds");
  }
  for (double turn = 1; turn <= turns; ++turn) {
    for (const double shift : {-turn * period, turn * period}) take(bottom + shift, y + shift);
  }
}

}  // namespace itl::reflection
