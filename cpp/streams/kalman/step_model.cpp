#include "streams/kalman/step_model.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace itl::streams::kalman {
namespace {

void load_row(const double* values, Index size, Row& row) {
  row.clear();
  for (Index j = 0; j < size; ++j) {
    if (values[j] != 0) row.push_back({j, values[j]});
  }
}

double inner(const Row& row, const double* values) {
  double total = 0;
  for (const Entry& entry : row) total += entry.value * values[entry.at];
  return total;
}

}  // namespace

void add_to(Row& row, Entry entry) {
  for (Entry& own : row) {
    if (own.at == entry.at) return void(own.value += entry.value);
  }
  row.push_back(entry);
}

StepModel::StepModel(Index n, Index m)
    : transition(n),
      process_noise(packed(n, 0)),
      sensors(m),
      scratch_(n),
      jacobian_(std::max(n, m) * n) {}

void StepModel::load(const StateSpace& model, Index step) {
  const Index n = length(transition), m = length(sensors);
  if (model.transition.changes_at(step)) load_transition(model.transition[step]);
  if (model.observation.changes_at(step)) load_observation(model.observation[step]);
  if (model.process_noise.changes_at(step)) {
    for (Index i = 0; i < n; ++i) {
      std::copy_n(model.process_noise[step] + i * n, i + 1, &process_noise[packed(i, 0)]);
    }
    stale_ = true;
  }
  if (model.observation_noise.changes_at(step)) {
    noise_.assign(model.observation_noise[step], model.observation_noise[step] + m * m);
    correlated_ = std::count(noise_.begin(), noise_.end(), 0.0) < m * (m - 1);
    present_.clear();
    for (Index i = 0; i < m; ++i) {
      sensors[i].noise = sensors[i].own_noise = noise_[i * (m + 1)];
      sensors[i].earlier.clear();
    }
  }
}

void StepModel::load_transition(const double* matrix) {
  const Index n = length(transition);
  for (Index i = 0; i < n; ++i) load_row(matrix + i * n, n, transition[i]);
}

void StepModel::load_observation(const double* matrix) {
  const Index n = length(transition);
  for (Index i = 0; i < length(sensors); ++i) load_row(matrix + i * n, n, sensors[i].row);
  stale_ = true;
}

void StepModel::move(const StateSpace& model, Index step, double* state) {
  const Index n = length(transition);
  if (model.move) {
    model.move(step, state, scratch_.data(), jacobian_.data());
    load_transition(jacobian_.data());
  } else {
    for (Index i = 0; i < n; ++i) scratch_[i] = inner(transition[i], state);
  }
  for (Index i = 0; i < n; ++i)
    state[i] = scratch_[i] + (model.shift.data ? model.shift[step][i] : 0);
}

void StepModel::compare(const StateSpace& model, Index step, const double* readings,
                        const double* state, double* innovations) {
  const Index m = length(sensors);
  if (model.observe) {
    model.observe(step, state, innovations, jacobian_.data());
    load_observation(jacobian_.data());
  } else {
    for (Index i = 0; i < m; ++i) innovations[i] = inner(sensors[i].row, state);
  }
  if (model.residual) model.residual(step, readings, innovations);
  for (Index i = 0; i < m; ++i) {
    if (!model.residual || std::isnan(readings[i])) innovations[i] = readings[i] - innovations[i];
  }
  if (correlated_) decorrelate(readings);
  if (!std::exchange(stale_, false)) return;
  for (Sensor& sensor : sensors) {
    sensor.drive = 0;
    for (const Entry& a : sensor.row) {
      for (const Entry& b : sensor.row)
        sensor.drive += a.value * process_noise[packed(a.at, b.at)] * b.value;
    }
  }
}

void StepModel::mark_linked(Index sensor, double value, Vector& marks) const {
  for (const Entry& entry : sensors[sensor].row) marks[entry.at] = std::max(marks[entry.at], value);
  for (bool spreads = true; std::exchange(spreads, false);) {
    for (Index i = 0; i < length(transition); ++i) {
      for (const Entry& entry : transition[i]) {
        spreads |= marks[i] != marks[entry.at];
        marks[i] = marks[entry.at] = std::max(marks[i], marks[entry.at]);
      }
    }
  }
}

// Gaussian elimination on the noise of the sensors that are present, beside an identity matrix.
void StepModel::decorrelate(const double* readings) {
  const Index m = length(sensors);
  bool same = !present_.empty();
  for (Index i = 0; same && i < m; ++i) same = present_[i] != std::isnan(readings[i]);
  if (same) return;
  present_.resize(m);
  Vector left = noise_, multiples(m * m);
  for (Index i = 0; i < m; ++i) {
    present_[i] = !std::isnan(readings[i]);
    if (!present_[i]) continue;
    sensors[i].own_noise = std::max(left[i * (m + 1)], 1e-16 * sensors[i].noise);
    load_row(&multiples[i * m], i, sensors[i].earlier);
    multiples[i * (m + 1)] = 1;
    for (Index j = i + 1; j < m; ++j) {
      const double share = left[i * m + j] / sensors[i].own_noise;
      for (Index l = 0; l <= i; ++l) multiples[j * m + l] -= share * multiples[i * m + l];
      for (Index l = j; l < m; ++l) left[j * m + l] -= share * left[i * m + l];
    }
  }
}

}  // namespace itl::streams::kalman
