// A filter is a track, and now and then a challenger that supposes that the state has jumped.
#include "streams/kalman/kalman.hpp"

#include "streams/kalman/reversal.hpp"
#include "streams/kalman/smoother.hpp"
#include "streams/kalman/stepper.hpp"

namespace itl::streams {
namespace {

// A robust filter takes a true jump for outliers, and could do so for ever. So after kPatience
// surprises in a row from one sensor, a challenger starts with its covariance widened to cover
// them. It takes over once it has predicted better by kWinningLead nats. No step counts for more
// than kMostPerStep, so that this takes the same dozen steps for a jump of any size, and a shorter
// burst is ignored. A sensor that the others contradict surprises the challenger too, which ends
// it. A track that few measurements have confirmed, as at the start or after a long gap, may itself
// rest on an outlier. So it is challenged sooner, and loses once it has been outvoted on more steps
// than it has confirmations to lose.
constexpr double kPatience = 3;
constexpr double kWinningLead = 27, kMostPerStep = 3;
constexpr double kOutdated = 6;      // Surprises in a row; longer than an ordinary burst.
constexpr Index kStrikes = 2;        // Steps in a row on which it is surprised by no fewer sensors.
constexpr Index kLongestIdle = 256;  // Steps in a row on which it gains nothing.

// A reading that ends a gap meets a prediction too wide to judge it. So a challenger leaves it out,
// at the odds that it was an outlier, and wins if the next few readings reverse those odds.
constexpr Index kRetrial = 4;  // Steps.
// In nats. With 0, an outlier in the next reading wins too often: the error rises by a tenth.
constexpr double kReversal = 2;
constexpr double kLeastDoubt = 0.01;  // The odds are within this and its inverse.

struct Standing {
  Index running = 0;  // Whether there is a challenger.
  double lead = 0;
  double majority = 0;  // The track's confirmations, less the steps on which it was outvoted.
  Index strikes = 0;
  Index idle = 0;
  Index steps = 0;
  Index retrial = 0;  // The steps that remain to a challenger that left out the end of a gap.

  void exchange(Archive& archive) {
    archive.field("running", running, 1);
    archive.field("lead", lead);
    archive.field("majority", majority);
    archive.field("strikes", strikes, kStrikes);
    archive.field("idle", idle, kLongestIdle);
    archive.field("steps", steps, Index{1} << 53);
    archive.field("retrial", retrial, kRetrial);
  }
};

template <Index kColumns>
struct Contest {
  Track<kColumns> track;
  Track<kColumns> challenger;
  Standing standing{};

  void copy_from(const Contest& other) {
    track = other.track;
    if (other.standing.running) challenger = other.challenger;
    standing = other.standing;
  }

  void exchange(Archive& archive) {
    archive.part("track", track);
    archive.part("challenger", challenger);
    standing.exchange(archive);
  }
};

// What a step did to the challenger.
struct Outcome {
  bool started = false;
  bool won = false;
  bool jumped = false;  // The winner had supposed a jump.
};

template <Index kColumns>
class KalmanFilter final : public Kalman {
 public:
  explicit KalmanFilter(const KalmanSettings& settings)
      : shape_{settings.states},
        sensors_(settings.sensors),
        stepper_(shape_, sensors_, settings.width),
        contest_{first_track(settings.state, settings.covariance),
                 first_track(settings.state, settings.covariance)},
        backup_(contest_) {
    const Index n = shape_.size, m = sensors_;
    const auto keep = [](ByStep by, Index size) {
      return Vector(by.data, by.data ? by.data + size : nullptr);
    };
    transition_ = keep(settings.constants.transition, n * n);
    observation_ = keep(settings.constants.observation, m * n);
    process_noise_ = keep(settings.constants.process_noise, n * n);
    observation_noise_ = keep(settings.constants.observation_noise, m * m);
  }

  std::unique_ptr<Kalman> clone() const override { return std::make_unique<KalmanFilter>(*this); }
  void exchange(Archive& archive) override { contest_.exchange(archive); }
  Index states() const override { return shape_.size; }
  Index sensors() const override { return sensors_; }
  Index steps_taken() const override { return contest_.standing.steps; }

  void read(double* state, double* covariance, double* weight) const override {
    contest_.track.read({1, nullptr, state, covariance, weight}, 0, shape_.size);
  }

  void update(const StateSpace& given, const Steps& step) override {
    const StateSpace model = begin(given, step);
    backup_.copy_from(contest_);
    try {
      advance(model, step, 0, kPatience);
    } catch (...) {
      contest_.copy_from(backup_);
      throw;
    }
  }

  void run(const StateSpace& given, const Steps& steps, Context& context) override {
    const StateSpace model = begin(given, steps);
    for_each_step(steps, context, [&](Index step) { advance(model, steps, step, kPatience); });
  }

  // The first readings had nothing before them to be judged by, so they are judged from behind.
  void smooth(const StateSpace& given, const Steps& steps, Context& context) override {
    const Contest<kColumns> start = contest_;
    const History history = smooth_from(start, given, steps, context);
    if (const std::optional<Vector> kept = review_start(given, steps, history, context)) {
      Steps again = steps;
      again.measurements = kept->data();
      smooth_from(start, given, again, context);
    }
  }

 private:
  // A second pass leaves out what the first took on trust and then had to abandon.
  History smooth_from(const Contest<kColumns>& start, const StateSpace& given, const Steps& steps,
                      Context& context) {
    contest_ = start;
    History history = look_back(given, steps, context);
    if (const std::optional<Vector> kept = without_abandoned(steps, history)) {
      Steps again = steps;
      again.measurements = kept->data();
      contest_ = start;
      history = look_back(given, again, context);
    }
    smooth_backwards(begin(given, steps), steps, shape_.size, history.jumped, context);
    return history;
  }

  // Runs a track from a smoothed state back to the start. Returns the measurements less those that
  // it refutes, if they call for another pass.
  std::optional<Vector> review_start(const StateSpace& given, const Steps& steps,
                                     const History& history, Context& context) {
    const Index n = shape_.size;
    const std::optional<Reversal> reversal = reverse_start(begin(given, steps), steps, n, history);
    if (!reversal) return {};
    contest_.track =
        first_track(steps.state + reversal->count * n, steps.covariance + reversal->count * n * n);
    contest_.standing = {};
    const Steps reversed{reversal->count, reversal->measurements.data()};
    try {
      const History backward = look_back(reversal->model(), reversed, context);
      return without_refuted(steps, *reversal, history, backward);
    } catch (const std::range_error&) {
      return {};  // A state that fades quickly overflows in reverse.
    }
  }

  // With hindsight a jump lies where its challenger started, so one starts at the first surprise,
  // and the steps of a winner replace the track's.
  History look_back(const StateSpace& given, const Steps& steps, Context& context) {
    const StateSpace model = begin(given, steps);
    History history{std::vector<bool>(steps.count),
                    std::vector<Innovation>(steps.count * sensors_)};
    const auto keep = [&](const Track<kColumns>& track, Index step) {
      std::copy_n(track.innovations.begin(), sensors_, &history.innovations[step * sensors_]);
    };
    std::vector<Track<kColumns>> challenge;
    for_each_step(steps, context, [&](Index step) {
      const Outcome outcome = advance(model, steps, step, 1);
      keep(contest_.track, step);
      if (outcome.started) challenge.clear();
      if (contest_.standing.running) challenge.push_back(contest_.challenger);
      if (!outcome.won) return;
      const Index first = step - length(challenge);
      history.jumped[first] = outcome.jumped;
      for (Index k = first; k < step; ++k) {
        challenge[k - first].read(steps, k, shape_.size);
        keep(challenge[k - first], k);
      }
    });
    return history;
  }

  Track<kColumns> first_track(const double* state, const double* covariance) const {
    return {{shape_, state, covariance},
            KernelMixture(sensors_),
            std::vector<Innovation>(sensors_),
            std::vector<Record>(sensors_)};
  }

  // Completes a call's model, and loads its first step unless the stepper holds it already.
  StateSpace begin(StateSpace model, const Steps& steps) {
    bool all_own = true;
    const auto complete = [&](ByStep& by, const Vector& own, bool needed = true) {
      all_own = all_own && !by.data;
      if (by.data || !needed) return;
      if (own.empty()) throw std::invalid_argument("the model lacks a matrix");
      by.data = own.data();
    };
    complete(model.transition, transition_, !model.move);
    complete(model.observation, observation_, !model.observe);
    complete(model.process_noise, process_noise_);
    complete(model.observation_noise, observation_noise_);
    if (steps.count == 0) return model;
    if (!(all_own && holds_own_)) stepper_.load(model, 0);
    holds_own_ = all_own && !model.move && !model.observe;
    return model;
  }

  template <class Body>
  void for_each_step(const Steps& steps, Context& context, Body body) {
    const Index size = shape_.size + sensors_;
    const Index stretch = std::max<Index>(1, (1 << 20) / (size * size * size));
    for (Index begin = 0; begin < steps.count; begin += stretch) {
      if (begin > 0) context.checkpoint();
      for (Index step = begin; step < std::min(begin + stretch, steps.count); ++step) body(step);
    }
  }

  // One copy of the code serves every caller, so all round alike.
  [[gnu::noinline]] Outcome advance(const StateSpace& model, const Steps& steps, Index step,
                                    double patience) {
    auto& [track, challenger, standing] = contest_;
    const double* measurement = steps.measurements + step * sensors_;
    if (step > 0) stepper_.load(model, step);
    ++standing.steps;

    Outcome outcome;
    double gain = 0;
    for (Track<kColumns>* each : {&track, &challenger}) {
      if (each == &challenger && !standing.running) break;
      if (!outcome.started) {
        stepper_.predict(*each, model, step);
        stepper_.note_repeats(*each, measurement);
      }
      stepper_.compare(*each, model, step, measurement);
      if (each == &track && track.is_doubted(patience) &&
          (!standing.running || track.is_unfounded())) {
        start_challenger(track.is_unfounded() ? 0 : kInfinity);
        outcome.started = true;
      }
      if (!standing.running && track.ends_gap()) {
        correct_both_ways();
        outcome.started = true;
        break;
      }
      stepper_.correct(*each);
      if (standing.running) gain = stepper_.log_likelihood(*each) - gain;
    }
    if (standing.running && standing.retrial == 0) {
      outcome.won = outcome.jumped = judge(gain);
    } else if (standing.running && !outcome.started) {
      outcome.won = retry(gain);
    }
    track.read(steps, step, shape_.size);
    return outcome;
  }

  // From the track's prediction, before the measurement.
  void start_challenger(double most_confirmations) {
    auto& [track, challenger, standing] = contest_;
    challenger = track;
    challenger.kernels.end_bursts();
    standing = {1, 0, stepper_.widen(challenger, most_confirmations), 0, 0, standing.steps};
  }

  // Corrects the track with the readings that end a gap, and a challenger without them.
  [[gnu::noinline]] void correct_both_ways() {
    auto& [track, challenger, standing] = contest_;
    challenger = track;
    stepper_.correct(track);
    double weight = 1 - kLeastDoubt;
    for (Index i = 0; i < sensors_; ++i) {
      if (!track.innovations[i].after_gap) continue;
      weight = std::min(weight, track.innovations[i].weight);
      challenger.innovations[i] = {};
    }
    stepper_.correct(challenger);
    const double odds = (1 - weight) / std::max(weight, kLeastDoubt);
    standing = {1, std::log(odds), 0, 0, 0, standing.steps, kRetrial};
  }

  // This and `judge` return whether the challenger has won. Steps with no measurement decide
  // nothing.
  bool retry(double gain) {
    auto& [track, challenger, standing] = contest_;
    if (!track.is_measured()) return false;
    standing.lead += gain;
    const bool doubted = track.surprised() > 0, won = doubted && standing.lead > kReversal;
    if (won) track = challenger;
    standing.running = doubted && !won && --standing.retrial > 0;
    return won;
  }

  bool judge(double gain) {
    auto& [track, challenger, standing] = contest_;
    if (!track.is_measured()) return false;
    standing.lead = std::max(0.0, standing.lead + std::clamp(gain, -kMostPerStep, kMostPerStep));
    standing.strikes = challenger.surprised() < track.surprised() ? 0 : standing.strikes + 1;
    standing.majority -= standing.strikes == 0 && track.is_doubted(1);
    standing.idle = gain > 0 ? 0 : standing.idle + 1;
    const bool won = standing.lead >= kWinningLead || standing.majority < 0;
    if (won) track = challenger;
    standing.running =
        !won && standing.strikes < kStrikes && standing.idle < kLongestIdle && !is_outdated();
    return won;
  }

  // A challenger may wait for ever on a sensor that has fallen silent. It makes way once a run of
  // surprises that began after its start calls for a new one.
  bool is_outdated() const {
    for (Index i = 0; i < sensors_; ++i) {
      const double run = contest_.challenger.records[i].surprises;
      if (run >= kOutdated && run >= contest_.track.records[i].surprises) return true;
    }
    return false;
  }

  Padded<kColumns> shape_;
  Index sensors_;
  Vector transition_, observation_, process_noise_, observation_noise_;
  Stepper<kColumns> stepper_;
  bool holds_own_ = false;  // The stepper has these four matrices loaded.
  Contest<kColumns> contest_;
  Contest<kColumns> backup_;
};

}  // namespace

std::unique_ptr<Kalman> make_kalman(const KalmanSettings& settings) {
  if (settings.states <= 4) return std::make_unique<KalmanFilter<4>>(settings);
  if (settings.states <= 8) return std::make_unique<KalmanFilter<8>>(settings);
  if (settings.states <= 12) return std::make_unique<KalmanFilter<12>>(settings);
  return std::make_unique<KalmanFilter<0>>(settings);
}

}  // namespace itl::streams
