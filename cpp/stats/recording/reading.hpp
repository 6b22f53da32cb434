// One column as it was recorded: its atoms cut down, and the twins that its values have by chance.
#pragma once

#include "stats/recording/recording.hpp"

namespace itl::stats {

struct Reading : Tally {
  Recording recording;
  Buffer<double> twins;
  Vector kept;  // The share of each value's count that is no atom's excess, or empty.
  double unexplained_pairs = 0;
  bool is_barely_tied = true;

  bool is_rounded(Index k) const { return !recording.rounded.empty() && recording.rounded[k]; }
  bool is_atom(Index k) const { return size() == 1 || (!kept.empty() && kept[k] < 1); }

  // Call it once the tally is in place. `resolution` is as for `read_recording`.
  void read(std::optional<double> resolution);
};

// The ordered pairs of observations that tie, other than by chance.
double pairs_in(const Buffer<double>& counts, const Buffer<double>& twins = {});

}  // namespace itl::stats
