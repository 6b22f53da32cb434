// Online kernel widths and adaptive filters, as the bindings see them.
#pragma once

#include <memory>
#include <optional>

#include "infra/common.hpp"
#include "infra/parallel.hpp"
#include "streams/archive.hpp"

namespace itl::streams {

// Follows the kernel width of a stream. The windows hold at least two samples.
class Tracker {
 public:
  virtual ~Tracker() = default;
  virtual std::unique_ptr<Tracker> clone() const = 0;
  virtual void exchange(Archive& archive) = 0;

  // Takes a sample no larger than largest_sample(), and returns the width after it. It costs
  // O(window), allocates nothing and cannot fail.
  virtual double update(double sample) = 0;
  virtual double width() const = 0;
  virtual Index window() const = 0;
  virtual double largest_sample() const { return 1e300; }

  // widths[n] = update(samples[n]). An interrupted run has taken some of the samples.
  void run(const double* samples, Index count, double* widths, Context& context);
};

std::unique_ptr<Tracker> fixed_point_tracker(Index window, double width);
std::unique_ptr<Tracker> robust_tracker(Index window, double width);
std::unique_ptr<Tracker> gradient_tracker(Index window, double width, double step, double eps);

// `count` samples for a filter. All values are finite, and the outputs alias nothing.
struct Block {
  Index count = 0;
  const double* input = nullptr;  // A signal (count), or with `rows` regressors (count, taps).
  bool rows = false;
  const double* desired = nullptr;
  const bool* adapt = nullptr;  // False freezes the weights; null adapts throughout.
  double* output = nullptr;
  double* error = nullptr;
  double* width = nullptr;
};

class Filter {
 public:
  virtual ~Filter() = default;
  virtual std::unique_ptr<Filter> clone() const = 0;
  virtual void exchange(Archive& archive) = 0;

  // Throws std::range_error if the filter diverges. After any exception the state is of no use,
  // so run a clone.
  virtual void run(const Block& block, Context& context) = 0;
  virtual Index taps() const = 0;
  virtual double width() const = 0;
  virtual void read_weights(double* weights) const = 0;
  virtual void set_weights(const double* weights) = 0;
};

// A filter is an update rule and a criterion. Without `forgetting` the rule is the gradient's.
struct RuleSettings {
  double step = 0;
  bool normalize = false;
  std::optional<double> forgetting;
  std::optional<double> regularization;  // None follows the input's level.
};

// Squared error with an infinite `width`; else error entropy if there is a `window` (gradient rule
// only); else correntropy. With neither `width` nor `tracker`, the filter finds its own width.
struct CriterionSettings {
  std::optional<double> width;
  const Tracker* tracker = nullptr;  // Copied.
  std::optional<Index> window;
  double fiducial = 1;
};

std::unique_ptr<Filter> make_filter(Index taps, const RuleSettings& rule,
                                    const CriterionSettings& criterion);

}  // namespace itl::streams
