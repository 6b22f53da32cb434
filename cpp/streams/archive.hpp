// The changing state of a tracker or filter as a flat list of numbers.
#pragma once

#include <cmath>
#include <stdexcept>
#include <utility>
#include <vector>

#include "infra/buffer.hpp"

namespace itl::streams {

// A class names its fields once, in `exchange(Archive&)`, which both saves and loads them. Their
// order is the pickle format, and must not depend on the instruction set.
class Archive {
 public:
  Archive() = default;
  explicit Archive(std::vector<double> saved) : values_(std::move(saved)), loading_(true) {}

  void field(double& value) {
    if (!loading_) return values_.push_back(value);
    require(read_ < length(values_) && !std::isnan(values_[read_]));
    value = values_[read_++];
  }

  void field(Buffer<double>& values, Index count) {
    for (Index i = 0; i < count; ++i) field(values[i]);
  }

  // A whole number from 0 to `most`.
  void field(Index& value, Index most) {
    double number = static_cast<double>(value);
    field(number);
    require(number >= 0 && number <= static_cast<double>(most) && number == std::floor(number));
    value = static_cast<Index>(number);
  }

  bool loading() const { return loading_; }
  const std::vector<double>& values() const { return values_; }
  void finish_loading() const { require(read_ == length(values_)); }

 private:
  static void require(bool sound) {
    if (!sound) throw std::invalid_argument("the saved state is damaged");
  }

  std::vector<double> values_;
  Index read_ = 0;
  bool loading_ = false;
};

}  // namespace itl::streams
