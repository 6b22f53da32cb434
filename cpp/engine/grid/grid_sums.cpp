#include "engine/grid/grid_sums.hpp"

#include <cmath>
#include <optional>

#include "engine/cost.hpp"
#include "engine/grid/sweep.hpp"
#include "engine/sieve.hpp"

namespace itl::engine {
namespace {

// Targets are finished this many at a time, which repays a sink's set-up.
constexpr Index kBlock = chebyshev::kLineChunk;

// What reaches a target cell from the sources.
struct Survey {
  enum { kCount, kMass, kError, kSize };

  const Stencil& stencil;
  const Cell* first_target;
  double* results;  // kSize per target.

  Index size(Index) const { return kSize; }
  void carry(Index, Index offset, const Load& load, double* out) const {
    const double peak = stencil.peak(offset), error = stencil.error(offset);
    out[kCount] += load.data[kCount];
    out[kMass] += (peak + error) * load.data[kMass];
    out[kError] += peak * load.data[kError] + error * load.data[kMass];
  }
  void arrive(const Cell& cell, const double* data) const {
    std::copy_n(data, kSize, results + (&cell - first_target) * kSize);
  }
};

// Which tensors each axis makes from which: monomials that start alike share their first steps.
struct Routes {
  struct Route {
    Index from, to;
    int power;
  };
  std::vector<Route> along[kMostGridDims];
  Index tensors[kMostGridDims] = {};

  Routes(const std::vector<Term>& terms, Index dims) {
    for (const chebyshev::Monomial& monomial : chebyshev::monomials_of(terms, dims)) {
      Index from = 0;
      for (Index a = 0; a + 1 < dims; ++a) {
        const int power = monomial.powers[a];
        const auto known = std::find_if(along[a].begin(), along[a].end(), [&](const Route& route) {
          return route.from == from && route.power == power;
        });
        const Index to = known - along[a].begin();
        if (to == tensors[a]) along[a].push_back({from, tensors[a]++, power});
        from = to;
      }
      along[dims - 1].push_back({from, monomial.term, monomial.powers[dims - 1]});
    }
    tensors[dims - 1] = length(terms);
  }
};

// The sources, with one weight per position (none if all are 1).
struct WeightedCells {
  const Cells& cells;
  const double* weights;

  void moments_of(const Cell& cell, chebyshev::Chunk& chunk, double* tensor) const {
    const Index dims = cells.points().cols();
    std::fill_n(tensor, chebyshev::tensor_size(dims), 0.0);
    for (Index first = cell.begin; first < cell.end; first += chunk.capacity()) {
      const Index count = std::min(chunk.capacity(), cell.end - first);
      for (Index a = 0; a < dims; ++a) cells.localise(cell, a, first, count, chunk.coordinates(a));
      chunk.add_moments(weights ? weights + first : nullptr, count, tensor);
    }
  }
};

// Takes the sums of `count` of a cell's targets, from `position` on.
using Finish =
    std::function<void(Index task, const Cell& cell, Index position, Index count, Columns& sums)>;

class TensorCarrier {
 public:
  TensorCarrier(const WeightedCells& sources, const Cells& targets, const Stencil& stencil,
                const Routes& routes, const Finish& finish, Context& context)
      : sources_(sources),
        targets_(targets),
        stencil_(stencil),
        routes_(routes),
        finish_(finish),
        context_(context),
        dims_(targets.points().cols()),
        tensor_size_(chebyshev::tensor_size(dims_)),
        chunk_(dims_),
        moments_(tensor_size_),
        values_(kBlock, routes.tensors[dims_ - 1]) {}

  Index task = 0;

  Index size(Index axis) const { return routes_.tensors[axis] * tensor_size_; }

  void carry(Index axis, Index offset, const Load& load, double* out) {
    const double* in = load.data ? load.data : moments_.data();
    if (!load.data) sources_.moments_of(*load.cell, chunk_, moments_.data());
    for (const auto& [from, to, power] : routes_.along[axis]) {
      chebyshev::add_along_axis(dims_, axis, stencil_.matrix(power, offset),
                                in + from * tensor_size_, out + to * tensor_size_);
    }
    if (dims_ == kMostGridDims) context_.checkpoint();
  }

  void arrive(const Cell& cell, const double* series) {
    for (Index block = cell.begin; block < cell.end; block += kBlock) {
      const Index end = std::min(block + kBlock, cell.end);
      for (Index first = block; first < end; first += chunk_.capacity()) {
        const Index count = std::min(chunk_.capacity(), end - first);
        for (Index a = 0; a < dims_; ++a) {
          targets_.localise(cell, a, first, count, chunk_.coordinates(a));
        }
        chunk_.evaluate(series, values_.cols(), count, values_.col(0) + (first - block),
                        values_.stride());
      }
      finish_(task, cell, block, end - block, values_);
      if (dims_ > 1) context_.checkpoint();
    }
  }

 private:
  const WeightedCells& sources_;
  const Cells& targets_;
  const Stencil& stencil_;
  const Routes& routes_;
  const Finish& finish_;
  Context& context_;
  Index dims_, tensor_size_;
  chebyshev::Chunk chunk_;
  Buffer<double> moments_;
  Columns values_;
};

class Transform {
 public:
  Transform(const Cells& sources, const Cells& targets, const Stencil& stencil,
            const WeightColumn& weights, const Query& query, double rtol, Context& context)
      : sources_(sources),
        targets_(targets),
        stencil_(stencil),
        column_(weights),
        query_(query),
        rtol_(rtol),
        context_(context),
        dims_(sources.points().cols()),
        reach_(stencil.reach(sources.points().rows(), rtol)),
        costs_(dims_, length(query.terms), sources.points().rows(), rtol) {}

  Buffer<Index> run(Sink& sink) {
    const Index n = sources_.points().rows();
    Buffer<double> weights(column_.values ? n : 0);
    for (Index i = 0; i < length(weights); ++i) weights[i] = std::abs(column_[sources_.row(i)]);
    const WeightedCells weighted{sources_, column_.values ? weights.data() : nullptr};
    survey(weighted);
    Buffer<Index> rows = choose_targets();
    if (chosen_.empty()) return rows;

    // The error is measured against the sum of magnitudes, which signed weights need a pass for.
    Buffer<double> magnitudes(column_.is_signed ? targets_.points().rows() : 0);
    if (column_.is_signed) {
      expand(weighted, {Term{}}, [&](Index, const Cell&, Index first, Index count, Columns& sums) {
        std::copy_n(sums.col(0), count, &magnitudes[first]);
      });
      for (Index i = 0; i < n; ++i) weights[i] = column_[sources_.row(i)];
    }

    const double range = reach_ * stencil_.side();
    // The last part stands for weights so small that their products underflow.
    const double unseen = column_.total * std::exp(-range * range / 2) + 1e-300;
    Sieve sieve(sink, length(task_starts_) - 1);
    expand(weighted, query_.terms,
           [&](Index task, const Cell& cell, Index first, Index count, Columns& sums) {
             const double error = surveyed(cell, Survey::kError) + unseen;
             const double least =
                 error <= rtol_ * query_.floor ? -kInfinity : error + error / rtol_;
             const Index* listed = targets_.order().empty() ? nullptr : &targets_.order()[first];
             sieve.sift(task, {count, first, listed, column_.index, sums.col(0), sums.stride()},
                        column_.is_signed ? &magnitudes[first] : sums.col(0), least, false);
           });
    sieve.append_rejected(rows);
    return rows;
  }

 private:
  double surveyed(const Cell& target, int what) const {
    return surveys_[(&target - targets_.list().data()) * Survey::kSize + what];
  }

  void survey(const WeightedCells& sources) {
    const std::vector<Cell>& cells = sources_.list();
    Buffer<double> data(cells.size() * Survey::kSize);
    std::vector<Load> loads(cells.size());
    for (Index c = 0; c < length(cells); ++c) {
      double* entry = &data[c * Survey::kSize];
      entry[Survey::kCount] = cells[c].size();
      entry[Survey::kMass] = sources.weights ? 0 : cells[c].size();
      for (Index i = cells[c].begin; sources.weights && i < cells[c].end; ++i) {
        entry[Survey::kMass] += sources.weights[i];
      }
      entry[Survey::kError] = 0;
      loads[c] = {&cells[c], entry};
    }
    std::vector<const Cell*> all;
    all.reserve(targets_.list().size());
    for (const Cell& cell : targets_.list()) all.push_back(&cell);
    surveys_.resize(all.size() * Survey::kSize);
    const Index share = std::max<Index>(length(all) / 64, 256);
    const double cycles = costs_.survey_cell() * length(all);
    context_.parallel_for(ceil_div(length(all), share), cycles, [&](Index task, int) {
      const Cell* const* first = &all[task * share];
      Sweep(dims_, reach_, Survey{stencil_, all[0], surveys_.data()})
          .run(loads, first, first + std::min(share, length(all) - task * share));
    });
  }

  // Picks the cells where a series beats the tree, cuts them into tasks, and lists the other rows.
  Buffer<Index> choose_targets() {
    Buffer<Index> rest;
    const double ball_share =
        costs_.ball_volume(costs_.radius()) / std::pow((2 * reach_ + 1) * stencil_.side(), dims_);
    for (const Cell& cell : targets_.list()) {
      const auto [lowest, highest] = std::minmax_element(cell.key.begin(), cell.key.end());
      const bool placed = std::max(-*lowest, *highest) + reach_ < Cells::kOutermost;
      const double count = surveyed(cell, Survey::kCount);
      const double by_tree = cell.size() * costs_.tree_row(count * ball_share);
      if (placed && count > 0 && costs_.grid_cell(cell.size()) < by_tree) {
        chosen_.push_back(&cell);
        cycles_ += costs_.grid_cell(cell.size());
      } else {
        for (Index i = cell.begin; i < cell.end; ++i) rest.push_back(targets_.row(i));
      }
    }
    // Cutting within a slab repeats some of the first axis's work, so only crowded ones are cut.
    const double grain = std::max(cycles_ / 64, 3e4);
    double work = kInfinity, point_work = 0;
    for (Index k = 0; k < length(chosen_); ++k) {
      const bool new_slab = k == 0 || chosen_[k]->key[0] != chosen_[k - 1]->key[0];
      if (new_slab ? work > grain : point_work > 4 * grain) {
        task_starts_.push_back(k);
        work = point_work = 0;
      }
      work += costs_.grid_cell(chosen_[k]->size());
      point_work += costs_.grid_target() * chosen_[k]->size();
    }
    task_starts_.push_back(length(chosen_));
    return rest;
  }

  // The sources that some target may need. Those whose moments are worth keeping get `storage`;
  // the others' are made afresh at each use, which bounds the memory by a multiple of the input.
  std::vector<Load> loads_with_moments(const WeightedCells& sources, Buffer<double>& storage) {
    std::vector<Load> loads;
    std::vector<Index> kept;
    auto target = chosen_.begin();
    for (const Cell& cell : sources_.list()) {
      while (target < chosen_.end() && (*target)->key[0] < cell.key[0] - reach_) ++target;
      if (target == chosen_.end() || (*target)->key[0] > cell.key[0] + reach_) continue;
      if (dims_ < kMostGridDims || cell.size() > 4) kept.push_back(length(loads));
      loads.push_back({&cell, nullptr});
    }
    const Index size = chebyshev::tensor_size(dims_), n = sources_.points().rows();
    const Index room = std::max<Index>(2 * dims_ * dims_ * n, 1 << 22) / size;
    if (length(kept) > room) {
      std::nth_element(kept.begin(), kept.begin() + room, kept.end(), [&](Index a, Index b) {
        return loads[a].cell->size() > loads[b].cell->size();
      });
      kept.resize(room);
    }
    storage.resize(length(kept) * size);
    const Index tasks = std::min<Index>(length(kept), 64);
    const double cycles = costs_.grid_source() * n;
    std::vector<std::optional<chebyshev::Chunk>> chunks(context_.workers(tasks, cycles));
    context_.parallel_for(tasks, cycles, [&](Index task, int worker) {
      if (!chunks[worker]) chunks[worker].emplace(dims_);
      for (Index k = task * length(kept) / tasks; k < (task + 1) * length(kept) / tasks; ++k) {
        Load& load = loads[kept[k]];
        load.data = &storage[k * size];
        sources.moments_of(*load.cell, *chunks[worker], &storage[k * size]);
        if (dims_ > 1) context_.checkpoint();
      }
    });
    return loads;
  }

  // Finishes the targets of every chosen cell.
  void expand(const WeightedCells& sources, const std::vector<Term>& terms, const Finish& finish) {
    Buffer<double> storage;
    const std::vector<Load> loads = loads_with_moments(sources, storage);
    const Routes routes(terms, dims_);
    const Index tasks = length(task_starts_) - 1;
    const Finish without_own = [&](Index task, const Cell& cell, Index first, Index count,
                                   Columns& sums) {
      double* plain = sums.col(0);
      if (query_.leave_one_out && sources.weights) {
        for (Index i = 0; i < count; ++i) plain[i] -= sources.weights[first + i];
      } else if (query_.leave_one_out) {
        for (Index i = 0; i < count; ++i) plain[i] -= 1;
      }
      finish(task, cell, first, count, sums);
    };
    std::vector<std::optional<Sweep<TensorCarrier>>> sweeps(context_.workers(tasks, cycles_));
    context_.parallel_for(tasks, cycles_, [&](Index task, int worker) {
      if (!sweeps[worker]) {
        sweeps[worker].emplace(
            dims_, reach_,
            TensorCarrier(sources, targets_, stencil_, routes, without_own, context_));
      }
      sweeps[worker]->carrier().task = task;
      sweeps[worker]->run(loads, chosen_.data() + task_starts_[task],
                          chosen_.data() + task_starts_[task + 1]);
    });
  }

  const Cells &sources_, &targets_;
  const Stencil& stencil_;
  const WeightColumn& column_;
  const Query& query_;
  double rtol_;
  Context& context_;
  Index dims_, reach_;
  FastCosts costs_;
  Buffer<double> surveys_;
  std::vector<const Cell*> chosen_;
  std::vector<Index> task_starts_;  // In chosen_, and one past the last.
  double cycles_ = 0;
};

}  // namespace

Buffer<Index> grid_sums(const Cells& sources, const Cells& targets, const Stencil& stencil,
                        const WeightColumn& weights, const Query& query, double rtol, Sink& sink,
                        Context& context) {
  return Transform(sources, targets, stencil, weights, query, rtol, context).run(sink);
}

}  // namespace itl::engine
