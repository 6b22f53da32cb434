#include "bindings/engine.hpp"

#include "engine/exact/exact_sums.hpp"
#include "engine/kernel_sum.hpp"

namespace itl::bindings {
namespace {

using engine::Factor, engine::KernelSums, engine::Method, engine::Query;

const Names<Factor::Kind> kFactorNames{{"one", Factor::kOne},
                                       {"difference", Factor::kDifference},
                                       {"square", Factor::kSquare},
                                       {"radius", Factor::kRadius}};

// A query without its targets, in a form that can be sent to another machine.
py::dict describe_query(const Query& query) {
  const auto describe = [](Factor factor) {
    return record("kind"_a = name_of(factor.kind, kFactorNames), "axis"_a = factor.axis);
  };
  py::list terms;
  for (const auto& [first, second] : query.terms) {
    terms.append(record("first"_a = describe(first), "second"_a = describe(second)));
  }
  return record("widths"_a = array_of(query.widths), "terms"_a = terms,
                "leave_one_out"_a = query.leave_one_out);
}

Query read_query(const py::dict& described, const Columns* targets, Index dims) {
  const auto read = [=](py::handle factor) {
    const auto axis = factor["axis"].cast<Index>();
    require(0 <= axis && axis < dims, "a term names a column that is not there");
    return Factor{variant_named(factor["kind"], kFactorNames), axis};
  };
  Query query{targets,
              !targets && described["leave_one_out"].cast<bool>(),
              to_width(described["widths"].cast<Array>(), dims).per_axis(),
              {}};
  for (py::handle term : described["terms"]) {
    query.terms.push_back({read(term["first"]), read(term["second"])});
  }
  require(!query.terms.empty(), "a query needs a term");
  return query;
}

py::array_t<double> copy_of(const Columns& matrix) {
  py::array_t<double, py::array::f_style> result({matrix.rows(), matrix.cols()});
  for (Index c = 0; c < matrix.cols(); ++c) {
    std::copy_n(matrix.col(c), matrix.rows(), result.mutable_data() + c * matrix.rows());
  }
  return result;
}

py::object copy_or_none(const Columns* matrix) {
  return matrix && matrix->cols() ? py::object(copy_of(*matrix)) : py::none();
}

// The handles are borrowed from the options, which outlive the call.
decltype(engine::SumOptions::remote) through_python(py::handle remote, py::handle progress) {
  return [=](const Columns& sources, const Columns& weights, const Query& query) {
    const WithGil held;
    const StridedArray sums =
        call_python(remote, py::tuple(),
                    record("sources"_a = copy_of(sources), "weights"_a = copy_or_none(&weights),
                           "targets"_a = copy_or_none(query.targets),
                           "query"_a = describe_query(query), "progress"_a = progress));
    const MatrixView view = view_of(sums);
    require(view.rows == (query.targets ? *query.targets : sources).rows() &&
                view.cols == std::max<Index>(weights.cols(), 1) * length(query.terms),
            "the cluster returned sums of the wrong shape");
    return Columns(view);
  };
}

py::dict pair_block(const StridedArray& sources, const std::optional<StridedArray>& weights,
                    const std::optional<StridedArray>& targets,
                    const std::optional<StridedArray>& target_weights, const py::dict& described,
                    bool mutual) {
  const Columns x(view_of(sources)), y = targets ? Columns(view_of(*targets)) : Columns();
  const Columns w = to_weights(weights, x.rows()), v = to_weights(target_weights, y.rows());
  require(!targets || y.cols() == x.cols(), "columns differ");
  require(!mutual || (targets && w.cols() == v.cols()), "both sides need the same weights");
  const Query query = read_query(described, targets ? &y : nullptr, x.cols());
  const auto sums = run_released(1, py::none(), [&](Context& context) {
    return mutual ? mutual_sums(x, w, v, query, context)
                  : std::pair(pair_sums(x, w, query, 0, context), Columns());
  });
  return record("at_targets"_a = copy_of(sums.first), "at_sources"_a = copy_or_none(&sums.second));
}

template <bool kGradients, bool kLog>
Array sum_kernels(const KernelSums& self, const std::optional<StridedArray>& targets,
                  py::handle call, bool leave_one_out) {
  const CallOptions options(call);
  const MatrixView view = targets ? view_of(*targets) : MatrixView{};
  require(!targets || (view.cols == self.dims() && !leave_one_out), "the targets do not fit");
  std::vector<Index> shape{targets ? view.rows : self.rows(), self.weight_columns()};
  if (kGradients) shape.push_back(self.dims() + 1);
  Array result(shape);
  double* out = result.mutable_data();
  options.run([&](Context& context) {
    const auto method = kGradients ? &KernelSums::gradients : &KernelSums::sums;
    (self.*method)(targets ? &view : nullptr, leave_one_out, kLog, options.sums, out, context);
  });
  return result;
}

}  // namespace

Width to_width(const Array& values, Index dims) {
  const Index rank = values.ndim();
  require(values.size() == (rank == 0   ? 1
                            : rank == 1 ? dims
                                        : dims * dims) &&
              dims > 0,
          "the width does not fit the data's columns");
  const Shape shape = rank == 0 ? Shape::kScalar : rank == 1 ? Shape::kDiagonal : Shape::kFull;
  return {shape, dims, {values.data(), values.data() + values.size()}};
}

Array to_array(const Width& width) {
  return array_of(width.values)
      .reshape(std::vector<Index>(static_cast<int>(width.shape), width.dims));
}

Shape to_shape(py::handle name) {
  return variant_named<Shape>(
      name, {{"scalar", Shape::kScalar}, {"diagonal", Shape::kDiagonal}, {"full", Shape::kFull}});
}

CallOptions::CallOptions(py::handle options) {
  sums.method = variant_named<Method>(
      options.attr(key("method")),
      {{"auto", Method::kAuto}, {"exact", Method::kExact}, {"fast", Method::kFast}});
  sums.rtol = attribute<double>(options, "rtol");
  threads = attribute<int>(options, "threads");
  progress = options.attr(key("progress"));
  const py::object remote = options.attr(key("remote"));
  if (!remote.is_none()) sums.remote = through_python(remote, progress);
}

void bind_engine(py::module_ module) {
  py::class_<KernelSums>(module, "KernelSums", py::module_local())
      .def(py::init([](const StridedArray& points, const std::optional<StridedArray>& weights,
                       const Array& width, bool reused) {
             const MatrixView view = view_of(points);
             require(view.rows > 0, "there are no points");
             Columns own_weights = to_weights(weights, view.rows);
             Width own_width = to_width(width, view.cols);
             const WithoutGil released;
             return std::make_unique<KernelSums>(view, std::move(own_weights), std::move(own_width),
                                                 reused);
           }),
           "points"_a, "weights"_a, "width"_a, "reused"_a = false)
      .def("sums", sum_kernels<false, false>, "targets"_a, "options"_a, "leave_one_out"_a = false)
      .def("log_sums", sum_kernels<false, true>, "targets"_a, "options"_a,
           "leave_one_out"_a = false)
      .def("gradients", sum_kernels<true, false>, "targets"_a, "options"_a,
           "leave_one_out"_a = false)
      .def("log_gradients", sum_kernels<true, true>, "targets"_a, "options"_a,
           "leave_one_out"_a = false);
  module.def("pair_block", pair_block, "sources"_a, "weights"_a, "targets"_a, "target_weights"_a,
             "query"_a, "mutual"_a);
  module.def("log_volume", [](const Array& width, Index columns) {
    return to_width(width, columns).log_volume();
  });
}

}  // namespace itl::bindings
