// One estimate of the state, with what it has learnt of the sensors.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "streams/kalman/belief.hpp"
#include "streams/kalman/kernel_mixture.hpp"
#include "streams/kalman/repeats.hpp"
#include "streams/kalman/state_space.hpp"

namespace itl::streams {

// How well one sensor has agreed with a track.
struct Record {
  static constexpr double kYoung = 4;  // Measurements.

  double surprises = 0;      // Measurements in a row that were far off.
  double confirmations = 0;  // Those that were near, since the track last took one on trust.
  double variance = -1;      // Of the last prediction that met a measurement, if one has.
  double age = 0;            // Measurements since the track last knew next to nothing.
  Repeats repeats;

  // For a track that is no longer young.
  bool follows_gap(const Innovation& seen) const {
    constexpr double kGrown = 2;
    return age > kYoung && seen.variance > kGrown * (variance + seen.noise);
  }

  void note(const Innovation& seen) {
    // Only a young track is doubted. Uneven sampling has an older one take some readings on trust
    // too, but to start afresh would cost it more than they can.
    constexpr double kReborn = 1000;
    age = variance > kReborn * (seen.variance + seen.noise) ? 0 : age + 1;
    if (variance < 0 && !seen.is_unsure()) confirmations = kInfinity;  // The start was given.
    if (age <= kYoung && seen.is_far_surer_than(variance)) confirmations = 0;
    variance = seen.variance;
    surprises = seen.is_surprising() ? surprises + 1 : 0;
    confirmations += surprises == 0 && (age > kYoung || seen.is_close());
  }

  void exchange(Archive& archive) {
    archive.field("surprises", surprises);
    archive.field("confirmations", confirmations);
    archive.field("variance", variance);
    archive.field("age", age);
    archive.part("repeats", repeats);
  }
};

template <Index kColumns>
struct Track {
  Belief<kColumns> belief;
  KernelMixture kernels;
  std::vector<Innovation> innovations;  // Of the last step.
  std::vector<Record> records;

  Index surprised() const {
    return std::count_if(records.begin(), records.end(),
                         [](const Record& record) { return record.surprises > 0; });
  }

  // Whether the last step added to a run of `patience` surprises, or one that outnumbers the
  // sensor's confirmations.
  bool is_doubted(double patience) const {
    for (Index i = 0; i < length(records); ++i) {
      const double enough = std::min(patience, records[i].confirmations + 1);
      if (innovations[i].present && records[i].surprises >= enough) return true;
    }
    return false;
  }

  bool is_measured() const {
    return std::any_of(innovations.begin(), innovations.end(),
                       [](const Innovation& seen) { return seen.present; });
  }

  bool ends_gap() const {
    return std::any_of(innovations.begin(), innovations.end(),
                       [](const Innovation& seen) { return seen.after_gap; });
  }

  // Whether the first test of what it took on trust has just failed.
  bool is_unfounded() const {
    for (Index i = 0; i < length(records); ++i) {
      if (innovations[i].present && records[i].surprises == 1 && records[i].confirmations == 0)
        return true;
    }
    return false;
  }

  void read(const Steps& steps, Index step, Index states) const {
    belief.read(steps.state ? steps.state + step * states : nullptr,
                steps.covariance ? steps.covariance + step * states * states : nullptr);
    for (Index i = 0; steps.weight && i < length(innovations); ++i) {
      steps.weight[step * length(innovations) + i] = innovations[i].weight;
    }
  }

  void exchange(Archive& archive) {
    belief.exchange(archive);
    archive.part("kernels", kernels);
    for (Index i = 0; i < length(records); ++i) archive.part(std::to_string(i).c_str(), records[i]);
    Vector weights;
    for (const Innovation& innovation : innovations) weights.push_back(innovation.weight);
    archive.field("weights", weights.data(), length(weights));
    for (Index i = 0; i < length(weights); ++i) innovations[i].weight = weights[i];
  }
};

}  // namespace itl::streams
