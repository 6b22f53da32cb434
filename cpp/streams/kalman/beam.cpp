#include "streams/kalman/beam.hpp"

#include "streams/kalman/kalman.hpp"

namespace itl::streams::kalman {

Beam& Beam::operator=(const Beam& other) {
  clear();
  for (const Owned& member : other.members_) add(*member);
  return *this;
}

void Beam::clear() {
  branching_.pool.release(members_, 0);
  branching_.pool.release(children_, 0);
}

double Beam::advance(const Moment& now) {
  const double top = leader().log_weight;
  for (Owned& parent : members_) {
    const double behind = top - parent->log_weight;
    branching_.advance(std::move(parent), behind, now, children_);
  }
  return settle();
}

void Beam::restart_from(const Hypothesis& hypothesis, const Moment& now) {
  clear();
  add(hypothesis);
  branching_.restart(std::move(members_.back()), now, children_);
  settle();
}

// Makes the likeliest children the members, and returns the logarithm of their total weight.
double Beam::settle() {
  members_.clear();
  branching_.pool.prune(children_);
  const double top = children_.front()->log_weight;
  double total = 0;
  for (Owned& child : children_) {
    if (!child->bank.pool()) overflow();
    child->visits = (1 - 1 / kMemory) * child->visits + child->bank.chances();
    child->support = child->vague ? 1 : child->support + child->is_sound();
    total += total == 0 ? 1 : std::exp(child->log_weight - top);
    const auto is_like = [&](const Owned& member) { return member->is_like(*child); };
    const auto twin = std::find_if(members_.begin(), members_.end(), is_like);
    if (twin == members_.end()) {
      members_.push_back(std::move(child));
    } else {
      (*twin)->log_weight += std::log1p(std::exp(child->log_weight - (*twin)->log_weight));
    }
  }
  branching_.pool.release(children_, 0);
  branching_.pool.prune(members_);
  const double log_total = total == 1 ? top : top + std::log(total);
  for (Owned& member : members_) member->log_weight -= log_total;
  return log_total;
}

void Beam::estimate(double* state, double* __restrict covariance, double* weights) const {
  const Index n = states_;
  const Bank& first = leader().bank;
  const auto fill_covariance = [&](auto entry) {
    for (Index i = 0, place = 0; covariance && i < n; ++i) {
      for (Index j = 0; j <= i; ++j)
        covariance[i * n + j] = covariance[j * n + i] = entry(i, j, place++);
    }
  };
  std::copy_n(first.centre(), n, state);
  fill_covariance([&](Index, Index, Index place) { return first.covariance(place); });
  for (Index i = 0; weights && i < sensors_; ++i) weights[i] = leader().sensors[i].weight;

  double total = 1;
  for (Index k = 1; k < length(members_); ++k) {
    const Hypothesis& other = *members_[k];
    const Bank& bank = other.bank;
    double distance = 0;
    for (Index j = 0; j < n; ++j) {
      const double gap = bank.centre()[j] - first.centre()[j];
      const double a = first.covariance(packed(j, j)), b = bank.covariance(packed(j, j));
      if (gap != 0) distance = std::max(distance, gap / std::min(a, b) * gap);
      if (b > kVague * a) distance = kInfinity;
    }
    const double weight =
        std::exp(other.log_weight - leader().log_weight - 0.5 * distance / (kReach * kReach));
    if (weight == 0) continue;
    const double share = weight / (total += weight);
    const auto gap = [&](Index j) { return bank.centre()[j] - state[j]; };
    fill_covariance([&](Index i, Index j, Index place) {
      return (1 - share) * (covariance[i * n + j] + share * gap(i) * gap(j)) +
             share * bank.covariance(place);
    });
    for (Index j = 0; j < n; ++j) state[j] += share * gap(j);
    for (Index i = 0; weights && i < sensors_; ++i)
      weights[i] += share * (other.sensors[i].weight - weights[i]);
  }
}

}  // namespace itl::streams::kalman
