#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "bindings/bind.hpp"
#include "zedm/loss.hpp"
#include "zedm/mlp/prediction.hpp"
#include "zedm/mlp/training.hpp"

namespace itl::bindings {
namespace {

using zedm::Activation, zedm::LossKind, zedm::Network, zedm::Queries, zedm::Scaling,
    zedm::SolverKind, zedm::Training;
using Labels = py::array_t<std::int64_t, py::array::c_style>;

constexpr Index kMostUnits = Index{1} << 28;

// An attribute that the core reads or writes in place, and that `owner` keeps alive.
template <class Exact>
Exact array_in(py::handle owner, const char* name) {
  const py::object array = owner.attr(key(name));
  require(py::isinstance<Exact>(array), "expected a contiguous array of the core's own type");
  return py::reinterpret_borrow<Exact>(array);
}

MatrixView table_of(const py::array& array) {
  require(array.ndim() == 2 && array.size() > 0, "expected a matrix that is not empty");
  return view_of(array);
}

// A SciPy matrix of compressed rows, with its arrays in the core's types.
struct SparseTable {
  using Indices = py::array_t<std::int64_t, py::array::c_style | py::array::forcecast>;

  explicit SparseTable(py::handle matrix)
      : shape(attribute<std::pair<Index, Index>>(matrix, "shape")),
        starts(attribute<Indices>(matrix, "indptr")),
        columns(attribute<Indices>(matrix, "indices")),
        values(attribute<Array>(matrix, "data")) {
    const auto [rows, width] = shape;
    const auto *start = starts.data(), *column = columns.data();
    bool sound = rows > 0 && starts.size() == rows + 1 && start[0] == 0 &&
                 start[rows] == columns.size() && values.size() == columns.size();
    for (Index i = 0; sound && i < rows; ++i) {
      sound = start[i] <= start[i + 1] && start[i + 1] - start[i] <= width;
    }
    for (Index i = 0; sound && i < start[rows]; ++i) sound = 0 <= column[i] && column[i] < width;
    require(sound, "expected a sound matrix of compressed rows");
  }

  zedm::SparseRows view() const {
    return {shape.first, starts.data(), columns.data(), values.data()};
  }

  std::pair<Index, Index> shape;
  Indices starts, columns;
  Array values;
};

Network network_of(std::vector<Index> sizes, py::handle activation, Index inputs) {
  require(sizes.size() >= 2 && sizes[0] == inputs, "the layers do not match the inputs");
  for (Index size : sizes)
    require(0 < size && size <= kMostUnits, "a layer's size is out of range");
  return {std::move(sizes),
          variant_named<Activation>(activation, {{"relu", Activation::relu},
                                                 {"tanh", Activation::tanh},
                                                 {"logistic", Activation::logistic},
                                                 {"identity", Activation::identity}})};
}

Scaling scaling_of(const std::optional<Array>& moments, Index columns) {
  if (!moments) return {};
  require(moments->size() == 2 * columns, "expected a centre and a spread for each column");
  return {moments->data(), moments->data() + columns, columns};
}

// Sparse inputs are added to `tables`, which must outlive the result.
Training training_of(py::handle job, std::vector<SparseTable>& tables) {
  const auto number = [job](const char* name) { return attribute<double>(job, name); };
  const auto count = [job](const char* name) { return attribute<Index>(job, name); };
  const auto loss =
      variant_named<LossKind>(job.attr(key("loss")), {{"zedm", LossKind::zedm},
                                                      {"squared_error", LossKind::squared_error},
                                                      {"cross_entropy", LossKind::cross_entropy}});
  const auto solver = variant_named<SolverKind>(
      job.attr(key("solver")),
      {{"adam", SolverKind::adam}, {"adaptive_rate", SolverKind::adaptive_rate}});
  const py::object given = job.attr(key("inputs"));
  const SparseTable* sparse =
      py::isinstance<py::array>(given) ? nullptr : &tables.emplace_back(given);
  require(!sparse || solver == SolverKind::adam, "sparse inputs need Adam");
  const MatrixView inputs =
      sparse ? MatrixView{nullptr, sparse->shape.first} : table_of(array_in<Array>(job, "inputs"));
  const auto labels = array_in<Labels>(job, "labels");
  const auto weights = array_in<Array>(job, "weights");
  auto state = array_in<Array>(job, "state");
  Training training{
      {network_of(attribute<std::vector<Index>>(job, "sizes"), job.attr(key("activation")),
                  sparse ? sparse->shape.second : inputs.cols),
       {loss, number("bandwidth"), attribute<bool>(job, "softmax"), number("least_slope")},
       number("penalty"),
       inputs,
       sparse ? sparse->view() : zedm::SparseRows{},
       labels.data(),
       weights.data()},
      {solver, number("rate"), count("batch_size"), number("noise"),
       static_cast<std::uint64_t>(count("seed")), count("steps")},
      {count("epochs"), count("patience"), number("tol")},
      state.mutable_data(),
      {}};
  const Index copies = training.solver.kind == SolverKind::adam ? 4 : 1;
  require(state.size() == copies * training.problem.network.parameters(),
          "the state does not match the layers");
  require(labels.size() == inputs.rows && weights.size() == inputs.rows,
          "expected a label and a weight for each row");
  require(training.solver.batch_rows > 0, "a batch needs a row");
  return training;
}

py::list train_jobs(const py::tuple& jobs, int threads, py::object progress) {
  std::vector<Training> trainings;
  std::vector<SparseTable> tables;
  for (py::handle job : jobs) trainings.push_back(training_of(job, tables));
  const bool single = trainings.size() == 1;
  if (single && !progress.is_none()) {
    // The core's own share is that of one batch.
    progress = py::cpp_function([&training = trainings[0], report = progress](double) {
      const double share = static_cast<double>(training.curve.size()) / training.stopping.epochs;
      call_python(report, py::make_tuple(share));
    });
  }
  run_released(threads, progress, [&](Context& context) {
    single ? train(trainings[0], context) : train_side_by_side(trainings, context);
  });
  py::list results;
  for (const Training& training : trainings) {
    results.append(record("curve"_a = training.curve, "rate"_a = training.solver.rate,
                          "steps"_a = training.solver.steps));
  }
  return results;
}

template <class Real>
std::optional<Array> scores_of(std::vector<Index> sizes, py::handle activation,
                               const Array& parameters, const py::array_t<Real, 0>& X,
                               const std::optional<Array>& moments, int threads) {
  require(X.ndim() == 2, "expected a matrix");
  constexpr Index kSize = sizeof(Real);
  const Queries<Real> queries{X.data(), X.shape(0), X.strides(0) / kSize, X.strides(1) / kSize};
  const Network network = network_of(std::move(sizes), activation, X.shape(1));
  require(parameters.size() == network.parameters(), "the parameters do not match the layers");
  const Scaling scaling = scaling_of(moments, network.inputs());
  Array scores({queries.rows, network.outputs()});
  const bool finite =
      run_released(threads, py::none(), [&, out = scores.mutable_data()](Context& context) {
        return predict(network, parameters.data(), queries, scaling, out, context);
      });
  return finite ? std::optional(scores) : std::nullopt;
}

Array sparse_scores(std::vector<Index> sizes, py::handle activation, const Array& parameters,
                    py::handle X, int threads) {
  const SparseTable queries(X);
  const Network network = network_of(std::move(sizes), activation, queries.shape.second);
  require(parameters.size() == network.parameters(), "the parameters do not match the layers");
  Array scores({queries.shape.first, network.outputs()});
  run_released(threads, py::none(), [&, out = scores.mutable_data()](Context& context) {
    predict(network, parameters.data(), queries.view(), out, context);
  });
  return scores;
}

Array column_moments(const Array& X, const Array& weights, int threads) {
  const MatrixView table = table_of(X);
  require(weights.size() == table.rows, "expected a weight for each row");
  Array moments({Index{2}, table.cols});
  run_released(threads, py::none(), [&, out = moments.mutable_data()](Context& context) {
    zedm::measure_columns(table, weights.data(), out, out + table.cols, context);
  });
  return moments;
}

void scale_in_place(Array X, const Array& moments, int threads) {
  const MatrixView table = table_of(X);
  const Scaling scaling = scaling_of(moments, table.cols);
  run_released(threads, py::none(), [&, data = X.mutable_data()](Context& context) {
    scaling.apply_to_table(data, table.rows, table.cols, context);
  });
}

// The pair is zedm_loss's own result.
py::tuple loss_and_gradient(const StridedArray& errors, double bandwidth, int threads) {
  const MatrixView view = view_of(errors);
  Array gradient(std::vector<Index>(errors.shape(), errors.shape() + errors.ndim()));
  const double loss =
      run_released(threads, py::none(), [&, out = gradient.mutable_data()](Context& context) {
        return zedm::zedm_loss(view, bandwidth, out, context);
      });
  return py::make_tuple(loss, gradient);
}

double log_mean_kernel_of(const StridedArray& errors, double bandwidth, int threads) {
  return run_released(threads, py::none(), [&, view = view_of(errors)](Context& context) {
    return zedm::log_mean_kernel(view, bandwidth, context);
  });
}

}  // namespace

void bind_zedm(py::module_ module) {
  module.def("loss_and_gradient", loss_and_gradient);
  module.def("log_mean_kernel", log_mean_kernel_of);
  module.def("column_moments", column_moments);
  module.def("scale_in_place", scale_in_place, "table"_a.noconvert(), "moments"_a, "threads"_a);
  module.def("train", train_jobs);
  module.def("scores", scores_of<double>);
  module.def("scores", scores_of<float>);
  module.def("sparse_scores", sparse_scores);
}

}  // namespace itl::bindings
