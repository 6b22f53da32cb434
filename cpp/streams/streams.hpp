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

// What a filter holds. A complex number is two values, and a tap's channels lie side by side.
struct Layout {
  Index taps = 1;
  Index channels = 1;
  bool complex = false;

  Index parts() const { return complex ? 2 : 1; }
  Index frame() const { return channels * parts(); }  // The values of one input sample.
  Index size() const { return taps * frame(); }       // Those of the weights, or of a regressor.
};

// `count` samples for a filter. The outputs alias nothing. All values are finite, but for a desired
// value that is missing: that is NaN, and its sample does not adapt.
struct Block {
  Index count = 0;
  const double* input = nullptr;  // A signal (count, frame), or with `rows` (count, size).
  bool rows = false;
  const double* desired = nullptr;  // (count, parts), as are the output and the error.
  const bool* adapt = nullptr;      // False freezes the weights; null adapts throughout.
  double* output = nullptr;
  double* error = nullptr;
  double* width = nullptr;
};

class Filter {
 public:
  virtual ~Filter() = default;
  virtual std::unique_ptr<Filter> clone() const = 0;
  // A complex filter with this real one's settings, weights and delay line.
  virtual std::unique_ptr<Filter> to_complex() const = 0;
  virtual void exchange(Archive& archive) = 0;

  // Throws std::range_error if the filter diverges. After any exception the state is of no use,
  // so run a clone. Without a context it cannot be interrupted.
  virtual void run(const Block& block, Context* context) = 0;
  // Says whether a block of one sample is sure to run without an exception.
  virtual bool is_safe(const Block& block) = 0;
  // Sets the block's output alone, and leaves the state as it is.
  virtual void predict(const Block& block, Context* context) = 0;
  // The same for one whole regressor.
  virtual void apply(const double* regressor, double* output) = 0;

  virtual Layout layout() const = 0;
  virtual double width() const = 0;
  virtual void read_weights(double* weights) const = 0;
  virtual void set_weights(const double* weights) = 0;
};

// A filter is an update rule and a criterion. The rule tunes itself, unless it is given a `step`
// (for the gradient's) or a `forgetting` (for the recursive one).
struct RuleSettings {
  bool recursive = false;
  std::optional<double> step;
  bool normalize = true;
  std::optional<double> forgetting;
  std::optional<double> regularization;  // None follows the input's level.
  // It forecasts a series, by a recursive rule that tunes itself. Then the columns share one unit,
  // and a coloured error is the filter's fault, not the noise's.
  bool forecasts = false;

  bool tunes_itself() const { return !step && !forgetting; }
};

// Squared error with an infinite `width`; else error entropy if there is a `window` (gradient rule
// only); else correntropy. With neither `width` nor `tracker`, the filter finds its own width.
struct CriterionSettings {
  std::optional<double> width;
  std::shared_ptr<const Tracker> tracker;  // Copied.
  std::optional<Index> window;
  double fiducial = 1;
};

struct FilterSettings {
  Layout layout;
  RuleSettings rule;
  CriterionSettings criterion;
  bool nonlinear = false;  // The kernel filter, whose rule is recursive and tunes itself.
};

std::unique_ptr<Filter> make_filter(const FilterSettings& settings);

}  // namespace itl::streams
