#include "zedm/mlp/prediction.hpp"

#include <algorithm>
#include <atomic>
#include <type_traits>

#include "zedm/mlp/propagator.hpp"
#include "zedm/mlp/sparse_layer.hpp"

namespace itl::zedm {
namespace {

constexpr double kTaskCycles = 5e4;

// Fills `units` by row, reading along whichever direction is contiguous.
template <class Real>
void read_tile(const Queries<Real>& queries, Index first, Index rows, Index cols, Units& units) {
  const Real* from = queries.data + first * queries.row_stride;
  if (queries.row_stride == 1) {
    for (Index c = 0; c < cols; ++c) {
      const Real* column = from + c * queries.col_stride;
      for (Index row = 0; row < rows; ++row) units.by_unit().row(c)[row] = column[row];
    }
    return units.update_by_row(rows);
  }
  for (Index row = 0; row < rows; ++row, from += queries.row_stride) {
    double* to = units.by_row().row(row);
    for (Index c = 0; c < cols; ++c) to[c] = from[c * queries.col_stride];
  }
}

// The first layer's products in single precision, where they are most of the work.
class SingleProducts {
 public:
  static constexpr Index kLeastInputs = 32;

  // The weights, and zeros in place of the biases.
  static Buffer<float> weights_of(const Network& network, const double* parameters) {
    Buffer<float> weights(network.layer_parameters(0), 0.0f);
    std::copy_n(parameters, network.first_weights(), weights.begin());
    return weights;
  }

  SingleProducts(const Network& network, const Buffer<float>& weights)
      : below_(network.inputs()),
        units_(network.sizes[1]),
        weights_(weights.data()),
        inputs_(below_ * kTileRows),
        products_(units_ * kTileRows, 0.0f) {}

  void multiply(Panel inputs, Index rows, Panel products) {
    std::copy_n(inputs.data, inputs_.size(), inputs_.begin());
    multiply_forward(weights_, units_, below_, inputs_.data(), rows, products_.data());
    std::copy(products_.begin(), products_.end(), products.data);
  }

 private:
  Index below_, units_;
  const float* weights_;
  Buffer<float> inputs_, products_;
};

// fill(first, rows, units) writes a tile's entry values by unit, in about `fill_cycles` a row. Each
// thread has its own copy of it.
template <class Fill>
void predict_tiles(const Network& network, const double* parameters, Index count,
                   double fill_cycles, Fill fill, double* scores, Context& context) {
  const Index outputs = network.outputs();
  const double row_cycles = network.parameters() / 16.0 + fill_cycles;
  const Index task_rows = round_up(static_cast<Index>(1 + kTaskCycles / row_cycles), kTileRows);
  const Index tasks = ceil_div(count, task_rows);
  struct Scratch {
    Units units;
    Propagator propagator;
    Fill fill;
  };
  std::vector<Scratch> scratch;
  for (int worker = context.workers(tasks, row_cycles * count); worker > 0; --worker) {
    scratch.push_back({Units(network.entry_width()), Propagator(network), fill});
  }
  context.parallel_for(tasks, row_cycles * count, [&](Index task, int worker) {
    auto& [units, propagator, own_fill] = scratch[worker];
    const Index end = std::min(count, (task + 1) * task_rows);
    for (Index first = task * task_rows; first < end; first += kTileRows) {
      const Index rows = std::min(kTileRows, end - first);
      own_fill(first, rows, units);
      const Panel sums = propagator.forward(parameters, units.by_unit(), rows);
      for (Index k = 0; k < outputs; ++k) {
        for (Index row = 0; row < rows; ++row)
          scores[(first + row) * outputs + k] = sums.row(k)[row];
      }
    }
  });
}

}  // namespace

template <class Real>
bool predict(const Network& network, const double* parameters, const Queries<Real>& queries,
             const Scaling& scaling, double* scores, Context& context) {
  const Index cols = network.inputs();
  std::atomic<bool> finite{true};
  const auto read = [&](Index first, Index rows, Units& units) {
    read_tile(queries, first, rows, cols, units);
    if (!scaling.apply(units.by_row().data, rows, cols, units.by_row().stride)) finite = false;
    units.update_by_unit(rows);
  };
  if (std::is_same_v<Real, double> || cols < SingleProducts::kLeastInputs ||
      queries.rows < kTileRows) {
    predict_tiles(network, parameters, queries.rows, 20, read, scores, context);
    return finite;
  }
  const Buffer<float> weights = SingleProducts::weights_of(network, parameters);
  const auto fill = [&, inputs = Units(cols), layer = SingleProducts(network, weights)](
                        Index first, Index rows, Units& units) mutable {
    read(first, rows, inputs);
    layer.multiply(inputs.by_unit(), rows, units.by_unit());
  };
  predict_tiles(network.after_products(), parameters + network.first_weights(), queries.rows,
                20 + network.first_weights() / 32.0, fill, scores, context);
  return finite;
}

void predict(const Network& network, const double* parameters, const SparseRows& queries,
             double* scores, Context& context) {
  const auto fill = [&](Index first, Index rows, Units& units) {
    for (Index row = 0; row < rows; ++row) {
      multiply_sparse_row(queries, first + row, nullptr, parameters, network.sizes[1],
                          units.by_row().row(row));
    }
    units.update_by_unit(rows);
  };
  const double cycles = 20 + 0.5 * network.sizes[1] * queries.cells() / queries.rows;
  predict_tiles(network.after_products(), parameters + network.first_weights(), queries.rows,
                cycles, fill, scores, context);
}

template bool predict(const Network&, const double*, const Queries<float>&, const Scaling&, double*,
                      Context&);
template bool predict(const Network&, const double*, const Queries<double>&, const Scaling&,
                      double*, Context&);

}  // namespace itl::zedm
