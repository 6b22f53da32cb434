// What the solvers minimise, and its gradient.
#pragma once

#include <vector>

#include "infra/parallel.hpp"
#include "zedm/mlp/propagator.hpp"

namespace itl::zedm {

// A rough cost of one row's forward and backward pass.
inline double row_cycles(const Network& network) { return network.parameters() / 5.0 + 20; }

// The weighted mean loss of a batch of rows, plus penalty / 2 times the squared weights.
class Objective {
 public:
  // Batches hold at most `batch_rows` rows.
  Objective(const Problem& problem, Index batch_rows, Context& context);

  // The positions of the rows that have weight. Where they make several batches, a heavy row is
  // listed several times and its weight is shared out, so that no one batch swamps the others.
  const std::vector<Index>& rows() const { return rows_; }
  double mean_weight() const { return mean_weight_; }

  // Fills `tile` with `count` rows. If `noise` is not null, each row has the values that begin at
  // its own pointer added to it.
  void load(const Index* positions, const double* const* noise, Index count, Tile& tile) const;

  // Returns the value on `count` rows, and writes its gradient. tile_at(first, scratch) returns the
  // tile that begins at the batch's row `first`, and may build it in `scratch`.
  template <class TileAt>
  double evaluate(const double* parameters, Index count, TileAt tile_at, double* gradient) {
    const Index tiles = ceil_div(count, kTileRows), parts = parts_for(count);
    context_.parallel_for(parts, row_cycles_ * count, [&](Index part, int worker) {
      double* sums = partial_gradients_.data() + part * padded_size_;
      std::fill_n(sums, padded_size_, 0.0);
      auto& [scratch, propagator] = workers_[worker];
      double loss = 0;
      for (Index t = tiles * part / parts; t < tiles * (part + 1) / parts; ++t) {
        if (t % 16 == 15) context_.checkpoint();
        loss += propagator.add_gradient(parameters, problem_.loss, tile_at(t * kTileRows, scratch),
                                        sums);
      }
      partial_losses_[part] = loss;
    });
    return combine(parameters, parts, 1 / (mean_weight_ * count), gradient);
  }

 private:
  struct Worker {
    Tile tile;
    Propagator propagator;
  };

  void list_rows(Index batch_rows);
  Index parts_for(Index count) const;
  double combine(const double* parameters, Index parts, double scale, double* gradient);

  const Problem& problem_;
  Context& context_;
  std::vector<Index> rows_;
  std::vector<double> weights_;
  double mean_weight_ = 0;
  double row_cycles_;
  Index padded_size_;
  std::vector<Worker> workers_;
  Buffer<double> partial_gradients_;
  std::vector<double> partial_losses_;
};

}  // namespace itl::zedm
