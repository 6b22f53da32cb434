#include "zedm/network.hpp"

#include <algorithm>

#include "zedm/tile.hpp"

namespace itl::zedm {

void predict(const Network& network, const double* parameters, const MatrixView& inputs,
             const Scaling& scaling, double* scores, Context& context) {
  const double tile_cycles = kTileRows * (network.parameters() / 16.0 + 20);
  const Index task_rows = kTileRows * static_cast<Index>(1 + 5e4 / tile_cycles);
  const Index tasks = ceil_div(inputs.rows, task_rows), outputs = network.outputs();
  const double cycles = tile_cycles * inputs.rows / kTileRows;
  struct Scratch {
    Units units;
    Propagator propagator;
  };
  std::vector<Scratch> scratch;
  for (int worker = context.workers(tasks, cycles); worker > 0; --worker) {
    scratch.push_back({Units(inputs.cols), Propagator(network)});
  }
  context.parallel_for(tasks, cycles, [&](Index task, int worker) {
    auto& [units, propagator] = scratch[worker];
    const Index end = std::min(inputs.rows, (task + 1) * task_rows);
    for (Index first = task * task_rows; first < end; first += kTileRows) {
      const Index rows = std::min(kTileRows, end - first);
      const Panel scaled = units.by_row();
      scaling.apply(band(inputs, first, rows), scaled.data, scaled.stride);
      units.update_by_unit(rows);
      const Panel sums = propagator.forward(parameters, units.by_unit(), rows);
      for (Index k = 0; k < outputs; ++k) {
        for (Index row = 0; row < rows; ++row)
          scores[(first + row) * outputs + k] = sums.row(k)[row];
      }
    }
  });
}

}  // namespace itl::zedm
