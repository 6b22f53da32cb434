// The sum has two parts. The main one holds histories in which the state has not jumped of late.
// While they suppose a fault, a rival holds histories in which it jumped where that began.
#include "streams/kalman/gaussian_sum.hpp"

#include "streams/kalman/beam.hpp"
#include "streams/kalman/history.hpp"
#include "streams/kalman/plain.hpp"
#include "streams/kalman/smoother.hpp"

namespace itl::streams::kalman {
namespace {

struct Sum {
  Beam main, rival;
  double odds = 0;     // Of the rival.
  Index strikes = 0;   // Faulty steps in a row which the rival explained no better.
  double age = 0;      // Faulty steps since it began.
  double longest = 0;  // Those of the longest fault that has ended, fading.
};

class GaussianSumFilter final : public Filter {
 public:
  GaussianSumFilter(const Start& start, const Ladder& ladder)
      : Filter(start),
        ladder_(ladder),
        matrices_(states(), sensors()),
        now_{{states(), sensors()}, {states(), sensors()}},
        backup_(now_) {
    now_.main.add({states(), sensors(), start.state, start.covariance, ladder_});
  }

  std::unique_ptr<Filter> clone() const override {
    return std::make_unique<GaussianSumFilter>(*this);
  }

  // With no hypotheses saved, it starts from the state and covariance.
  void exchange(Archive& archive) override {
    Vector state(states()), covariance(states() * states()), weights(sensors());
    now_.main.estimate(state.data(), covariance.data(), weights.data());
    archive.field("steps", steps_taken_, Index{1} << 53);
    archive.field("state", state.data(), length(state));
    archive.field("covariance", covariance.data(), length(covariance));
    exchange_weights(archive, weights);
    Hypothesis blank(states(), sensors(), state.data(), covariance.data(), ladder_);
    for (Index i = 0; i < sensors(); ++i) blank.sensors[i].weight = weights[i];
    exchange_beam(archive, "main", now_.main, blank);
    if (now_.main.empty()) return void(now_.main.add(blank));
    exchange_beam(archive, "rival", now_.rival, blank);
    archive.field("odds", now_.odds);
    archive.field("strikes", now_.strikes, kStrikes);
    archive.field("age", now_.age);
    archive.field("longest", now_.longest);
  }

  void read(const Steps& steps, Index step) const override {
    const Steps one = steps.from(step, states(), sensors());
    now_.main.estimate(one.state, one.covariance, one.weight);
  }

  // One pass learns the rates, and a second finds the likeliest history with them. Given that
  // history, the model is linear and Gaussian.
  double smooth(const StateSpace& given, const Steps& steps, Context& context) override {
    if (steps.count == 0) return 0;
    const Index n = states(), m = sensors();
    Vector state(n), covariance(n * n);
    now_.main.estimate(state.data(), covariance.data(), nullptr);
    covariance = scaled(covariance, 1 / now_.main.leader().bank.scale());

    const Steps unwritten{steps.count, steps.readings};
    const bool fresh = steps_taken_ == 0;
    Sum start = now_;
    const double log_likelihood = run(given, unwritten, context);
    if (fresh) start.main.leader().adopt_noise(now_.main.leader());
    start.longest = now_.longest;
    now_ = start;
    History history(n, m, steps.count);
    history_ = &history;
    run(given, unwritten, context);
    const Schedule schedule = history.trace(now_.main.leader(), ladder_);

    StateSpace model = completed(given);
    model.process_factor = {schedule.process_factor.data(), 1};
    model.widening = {schedule.widening.data(), n};
    model.inflation = {schedule.inflation.data(), m};
    const Vector readings =
        plus({steps.readings, steps.readings + steps.count * m}, schedule.offset, -1);
    Steps corrected = steps;
    corrected.readings = readings.data();
    plain_filter({n, m, state.data(), covariance.data(), {}}, kInfinity)
        ->run(model, corrected, context);
    smooth_backwards(model, steps, n, schedule.jumps, context);
    for (Index step = 0; step < steps.count; ++step) {
      const double scale = schedule.scale[step];
      for (Index k = 0; k < n * n; ++k) steps.covariance[step * n * n + k] *= scale;
      steps.factors[2 * step] = scale * schedule.process_factor[step];
      steps.factors[2 * step + 1] = scale;
    }
    std::copy(schedule.widening.begin(), schedule.widening.end(), steps.widening);
    std::copy(schedule.weight.begin(), schedule.weight.end(), steps.weight);
    return log_likelihood;
  }

 private:
  static void exchange_beam(Archive& archive, const std::string& name, Beam& beam,
                            const Hypothesis& blank) {
    Index count = length(beam.members());
    archive.field(name.c_str(), count, kBeam);
    if (archive.loading()) beam.clear();
    for (Index k = 0; k < count; ++k) {
      archive.part((name + "." + std::to_string(k)).c_str(),
                   archive.loading() ? beam.add(blank) : *beam.members()[k]);
    }
  }

  void back_up() override { backup_ = now_; }
  void roll_back() override { now_ = backup_; }
  double take_log_likelihood() override { return std::exchange(log_likelihood_, 0); }
  void load(const StateSpace& model, Index step) override { matrices_.load(model, step); }

  void advance(const StateSpace& model, const Steps& steps, Index step) override {
    const Moment moment{model, matrices_, ladder_, step, steps.readings + step * sensors()};
    const double log_density = now_.main.advance(moment);
    log_likelihood_ += log_density;
    now_.longest *= 1 - 1 / kMemory;
    record(now_.main);
    if (!now_.rival.empty()) weigh_rival(now_.rival.advance(moment) - log_density);
    // Most faults last one step. Only a smoother needs to know just where a jump was.
    const Hypothesis& leader = now_.main.leader();
    if (!now_.rival.empty() || leader.faults == 0) return;
    if (!history_ && !leader.has_lasting_fault() && leader.support > kPatience) return;
    now_.rival.restart_from(leader, moment);
    record(now_.rival);
    now_.odds = now_.strikes = 0;
    now_.age = 1 + leader.has_lasting_fault();
  }

  // The longer a fault has lasted, the likelier it is that the state has jumped. A track that rests
  // on few readings may itself be a fault, so it is given up sooner.
  void weigh_rival(double log_ratio) {
    auto& [main, rival, odds, strikes, age, longest] = now_;
    record(rival);
    if (rival.leader().vague) log_ratio = std::min(log_ratio, 0.0);  // It would fit any reading.
    const Index faults = main.leader().faults;
    const bool simpler = rival.leader().faults < faults;
    const double patience = std::min(kPatience + longest, main.leader().support);
    age += faults > 0;
    if (simpler) odds += 0.5 * std::exp(kJumpGrowth * std::min(age - patience, 0.0));
    const double log_odds = std::log(odds) + log_ratio;
    log_likelihood_ +=
        std::max(log_odds, 0.0) + std::log1p(std::exp(-std::abs(log_odds))) - std::log1p(odds);
    // A step on which the faulty sensor is silent leaves the rival its lead.
    const bool waits = faults == 0 && rival.leader().bank.size() < main.leader().bank.size();
    odds = simpler || waits ? std::exp(log_odds) : std::min(std::exp(log_odds), kTrailingOdds);
    if (odds > 1) {
      std::swap(main, rival);
      odds = std::min(1 / odds, kTrailingOdds);
      age = strikes = 0;
    } else if (faults > 0) {
      const bool poor = !rival.leader().vague && log_ratio < -kPoor * sensors();
      strikes = simpler && !poor ? 0 : strikes + 1;
    }
    const auto is_clear = [&](const Beam& beam) { return beam.leader().bank.size() == states(); };
    const bool ended = is_clear(main) && (odds < kNegligible || is_clear(rival));
    if (ended) longest = std::max(longest, std::min(age, 2 * kPatience));
    if (ended || strikes >= kStrikes) rival.clear();
  }

  void record(const Beam& beam) {
    if (!history_) return;
    for (const Owned& member : beam.members()) history_->record(*member);
  }

  Ladder ladder_;
  StepModel matrices_;
  Sum now_, backup_;
  double log_likelihood_ = 0;
  History* history_ = nullptr;
};

}  // namespace

std::unique_ptr<Filter> gaussian_sum_filter(const Start& start, bool known_scale,
                                            bool known_ratio) {
  return std::make_unique<GaussianSumFilter>(start, Ladder(known_scale, known_ratio));
}

}  // namespace itl::streams::kalman
