// The two solvers. Both can be called again to carry on where they stopped.
#pragma once

#include <cstdint>
#include <vector>

#include "infra/parallel.hpp"
#include "zedm/mlp/network.hpp"

namespace itl::zedm {

// Training ends after `epochs`, or once `patience` epochs in a row have not brought the objective
// below (1 - tol) times its best value.
struct Stopping {
  Index epochs;
  Index patience;
  double tol;
};

// adaptive_rate is the paper's solver: a step down the full gradient is kept if it lowers the
// objective, and the rate then grows; otherwise the rate shrinks.
enum class SolverKind { adam, adaptive_rate };

struct Solver {
  SolverKind kind;
  double rate;  // adaptive_rate updates it. The rest is for Adam alone.
  Index batch_rows;
  double noise;  // The standard deviation of what is added to each input, afresh in every epoch.
                 // A sparse input gets that much times its own value.
  std::uint64_t seed;
  Index steps;  // Ever taken; updated.
};

struct Training {
  Problem problem;
  Solver solver;
  Stopping stopping;
  // The parameters, updated in place. For Adam they are a running average of its iterates, and
  // three more arrays of their size follow: the last iterate and the two moments.
  // Sparse inputs need Adam, and keep their first weights as sparse_layer.hpp says.
  double* state;
  // Receives the objective of each epoch: after it, or for Adam the mean over its batches.
  std::vector<double> curve;
};

// Shares each batch among the threads.
void train(Training& training, Context& context);

// Shares the trainings among the threads. The results are those of train().
void train_side_by_side(std::vector<Training>& trainings, Context& context);

}  // namespace itl::zedm
