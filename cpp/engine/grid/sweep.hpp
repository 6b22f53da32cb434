// A separable convolution between two sparse sets of cells, one axis after another.
#pragma once

#include <vector>

#include "engine/grid/cells.hpp"

namespace itl::engine {

// What a cell carries. `data` is the carrier's to interpret on axis 0.
struct Load {
  const Cell* cell;
  const double* data;
};

// The carrier says what is convolved:
//   size(axis)                      doubles in a load that has been carried along that axis;
//   carry(axis, offset, load, out)  adds the load's effect `offset` cells further on to `out`;
//   arrive(cell, data)              takes a target's load, carried along every axis.
template <class Carrier>
class Sweep {
 public:
  Sweep(Index dims, Index reach, Carrier carrier)
      : dims_(dims), reach_(reach), carrier_(std::move(carrier)), levels_(dims) {}

  Carrier& carrier() { return carrier_; }

  // Both lists are in the order of their keys.
  void run(const std::vector<Load>& sources, const Cell* const* first, const Cell* const* last) {
    along<0>(sources, first, last);
  }

 private:
  // The targets agree on the axes before `axis`, and the loads have been carried to there.
  template <Index axis>
  void along(const std::vector<Load>& loads, const Cell* const* first, const Cell* const* last) {
    Level& level = levels_[axis];
    const Index size = carrier_.size(axis);
    const auto key = [](const Load& load) { return load.cell->key[axis]; };
    const Load *end = loads.data() + loads.size(), *low = loads.data();
    while (first < last) {
      const std::int64_t place = (*first)->key[axis];
      const Cell* const* next = first;
      while (next < last && (*next)->key[axis] == place) ++next;
      const auto before = [&](const Load& load) { return key(load) < place - reach_; };
      for (int steps = 0; low < end && before(*low); ++steps) {
        low = steps < 4 ? low + 1 : std::partition_point(low, end, before);
      }

      if (axis + 1 == kMostGridDims || axis + 1 == dims_) {
        level.data.assign(size, 0.0);
        for (const Load* load = low; load < end && key(*load) <= place + reach_; ++load) {
          carrier_.carry(axis, place - key(*load), *load, level.data.data());
        }
        for (; first < next; ++first) carrier_.arrive(**first, level.data.data());
        continue;
      }
      merge(axis, low, end, first, next);
      if (length(level.data) < size * length(level.loads)) {
        level.data = Buffer<double>();
        level.data.resize(size * length(level.loads));
      }
      for (Index k = 0; k < length(level.loads); ++k) {
        double* out = level.data.data() + k * size;
        std::fill_n(out, size, 0.0);
        level.loads[k].data = out;
        for (Index m = level.starts[k]; m < level.starts[k + 1]; ++m) {
          carrier_.carry(axis, place - key(*level.members[m]), *level.members[m], out);
        }
      }
      if constexpr (axis + 1 < kMostGridDims) along<axis + 1>(level.loads, first, next);
      first = next;
    }
  }

  // Groups the loads within reach of these targets by their keys on the later axes.
  void merge(Index axis, const Load* low, const Load* end, const Cell* const* first,
             const Cell* const* last) {
    Level& level = levels_[axis];
    const std::int64_t place = (*first)->key[axis];
    const auto rest = [axis](const Load* load) {
      return std::pair(load->cell->key[axis + 1], axis == 0 ? load->cell->key[2] : 0);
    };
    level.runs.clear();
    while (low < end && low->cell->key[axis] <= place + reach_) {
      const std::int64_t own = low->cell->key[axis];
      const Load* stop = std::partition_point(
          low, end, [&](const Load& load) { return load.cell->key[axis] == own; });
      level.runs.emplace_back(std::exchange(low, stop), stop);
    }
    level.loads.clear();
    level.members.clear();
    level.starts.assign(1, 0);
    for (;;) {
      const Load* least = nullptr;
      for (const auto& [head, stop] : level.runs) {
        if (head < stop && (!least || rest(head) < rest(least))) least = head;
      }
      if (!least) return;
      const auto shared = rest(least);
      while (first < last && (*first)->key[axis + 1] < shared.first - reach_) ++first;
      if (first == last) return;
      const bool wanted = (*first)->key[axis + 1] <= shared.first + reach_;
      for (auto& [head, stop] : level.runs) {
        for (; head < stop && rest(head) == shared; ++head) {
          if (wanted) level.members.push_back(head);
        }
      }
      if (!wanted) continue;
      level.loads.push_back({least->cell, nullptr});
      level.starts.push_back(length(level.members));
    }
  }

  struct Level {
    std::vector<std::pair<const Load*, const Load*>> runs;
    std::vector<const Load*> members;  // Those of loads[k] run from starts[k] to starts[k + 1].
    std::vector<Index> starts;
    std::vector<Load> loads;
    Buffer<double> data;
  };

  Index dims_, reach_;
  Carrier carrier_;
  std::vector<Level> levels_;  // One per axis.
};

}  // namespace itl::engine
