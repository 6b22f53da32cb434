#include "reflection/images.hpp"

#include <cmath>
#include <stdexcept>

namespace itl::reflection {
namespace {

constexpr Index kBatchValues = 1 << 20;
constexpr Index kMostImages = 200'000;  // Of one point.

void check_images(Index count) {
  if (count <= kMostImages) return;
  throw std::invalid_argument(
      "the bounds mirror each point too many times: bound fewer columns, or use a "
      "bandwidth that is small beside the bounds");
}

// Calls take(image, its distance beyond the bounds) outwards on each side, until that returns
// false.
template <class Take>
void walk_images(double x, double low, double high, Take take) {
  for (const double side : {-1.0, 1.0}) {
    const double wall = side < 0 ? low : high, near = side * (wall - x), span = high - low;
    // Beyond a wall, images lie at near, 2 span - near, 2 span + near, 4 span - near, ...
    for (Index turn = 0;; ++turn) {
      const double beyond = turn == 0  ? near
                            : turn % 2 ? (turn + 1) * span - near
                                       : turn * span + near;
      if (!(beyond < kInfinity && take(wall + side * beyond, beyond))) break;
    }
  }
}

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
      walk_images(x, bounds_.low[a], bounds_.high[a], [&](double image, double beyond) {
        const double cost = std::pow(beyond / deviations_[a], 2);
        if (!(cost <= budget && cost < kInfinity)) return false;
        check_images(++count_);
        image_[a] = image;
        found.insert(found.end(), image_.begin(), image_.end());
        reflect_from(k + 1, adds_ ? budget - cost : budget, found);
        return true;
      });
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

void append_axis_images(double x, double low, double high, double reach,
                        std::vector<double>& found) {
  walk_images(x, low, high, [&](double image, double beyond) {
    check_images(length(found));
    if (beyond <= reach) found.push_back(image);
    return beyond <= reach;
  });
}

void for_each_image(const Columns& points, const Bounds& bounds, const Width& width,
                    const Reach& reach,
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
