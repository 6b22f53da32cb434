#include "bindings/engine.hpp"

#include "engine/exact.hpp"
#include "engine/kernel_sum.hpp"

namespace itl {
namespace {

// Terms cross to Python as rows of (kind, axis, kind, axis).
using TermCodes = std::vector<std::array<Index, 4>>;

TermCodes encode(const std::vector<Term>& terms) {
  TermCodes codes;
  for (const auto& [f, g] : terms) codes.push_back({f.kind, f.axis, g.kind, g.axis});
  return codes;
}

std::vector<Term> decode(const TermCodes& codes, Index dims) {
  const auto factor = [=](Index kind, Index axis) {
    require(0 <= kind && kind <= Factor::kRadius && 0 <= axis && axis < dims, "unknown term");
    return Factor{static_cast<Factor::Kind>(kind), axis};
  };
  std::vector<Term> terms;
  for (const auto& c : codes) terms.push_back({factor(c[0], c[1]), factor(c[2], c[3])});
  require(!terms.empty(), "a query needs a term");
  return terms;
}

py::array_t<double> copy_of(const Columns& matrix) {
  constexpr Index kSize = sizeof(double);
  return {{matrix.rows(), matrix.cols()}, {kSize, matrix.stride() * kSize}, matrix.col(0)};
}

py::object copy_or_none(const Columns* matrix) {
  return matrix && matrix->cols() ? py::object(copy_of(*matrix)) : py::none();
}

// The handles are borrowed from the options, which outlive the call.
decltype(SumOptions::remote) through_python(py::handle remote, py::handle progress) {
  return [=](const Columns& sources, const Columns& weights, const Query& query) {
    py::gil_scoped_acquire acquire;
    const StridedArray sums =
        remote(copy_of(sources), copy_or_none(&weights), copy_or_none(query.targets), query.widths,
               encode(query.terms), query.leave_one_out, progress);
    const MatrixView view = view_of(sums);
    require(view.rows == (query.targets ? *query.targets : sources).rows() &&
                view.cols == std::max<Index>(weights.cols(), 1) * length(query.terms),
            "the cluster returned sums of the wrong shape");
    return Columns(view);
  };
}

// Returns the sums at the targets and, if `mutual`, those at the sources.
py::tuple pair_block(const StridedArray& sources, const std::optional<StridedArray>& weights,
                     const std::optional<StridedArray>& targets,
                     const std::optional<StridedArray>& target_weights, std::vector<double> widths,
                     const TermCodes& terms, bool leave_one_out, bool mutual) {
  const Columns x(view_of(sources)), y = targets ? Columns(view_of(*targets)) : Columns();
  const Columns w = to_weights(weights, x.rows()), v = to_weights(target_weights, y.rows());
  require(length(widths) == x.cols() && (!targets || y.cols() == x.cols()), "columns differ");
  require(!mutual || (targets && w.cols() == v.cols()), "both sides need the same weights");
  const Query query{targets ? &y : nullptr, leave_one_out, std::move(widths),
                    decode(terms, x.cols())};
  const auto sums = run_released(1, py::none(), [&](Context& context) {
    return mutual ? mutual_sums(x, w, v, query, context)
                  : std::pair(pair_sums(x, w, query, context), Columns());
  });
  return py::make_tuple(copy_of(sums.first), copy_or_none(&sums.second));
}

template <bool kGradients>
Array evaluate(const KernelSums& self, const std::optional<StridedArray>& targets,
               bool leave_one_out, bool log, const py::tuple& call) {
  const CallOptions options(call);
  const MatrixView view = targets ? view_of(*targets) : MatrixView{};
  require(!targets || (view.cols == self.dims() && !leave_one_out), "the targets do not fit");
  std::vector<Index> shape{targets ? view.rows : self.rows(), self.weight_columns()};
  if (kGradients) shape.push_back(self.dims() + 1);
  Array result(shape);
  double* out = result.mutable_data();
  options.run([&](Context& context) {
    const auto method = kGradients ? &KernelSums::gradients : &KernelSums::sums;
    (self.*method)(targets ? &view : nullptr, leave_one_out, log, options.sums, out, context);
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
  return Array(std::vector<Index>(static_cast<int>(width.shape), width.dims), width.values.data());
}

Columns to_weights(const std::optional<StridedArray>& weights, Index rows) {
  if (!weights) return {};
  require(view_of(*weights).rows == rows && weights->size() > 0, "the weights do not fit the rows");
  return Columns(view_of(*weights));
}

CallOptions::CallOptions(const py::tuple& options)
    : threads(options[2].cast<int>()), progress(options[3]) {
  const auto method = options[0].cast<std::string>();
  sums.method = method == "exact"  ? Method::kExact
                : method == "fast" ? Method::kFast
                                   : Method::kAuto;
  sums.rtol = options[1].cast<double>();
  if (!options[4].is_none()) sums.remote = through_python(options[4], progress);
}

void bind_engine(py::module_ module) {
  py::class_<KernelSums>(module, "KernelSums", py::module_local())
      .def(py::init([](const StridedArray& points, const std::optional<StridedArray>& weights,
                       const Array& width, bool reused) {
             const MatrixView view = view_of(points);
             require(view.rows > 0, "there are no points");
             Columns own_weights = to_weights(weights, view.rows);
             Width own_width = to_width(width, view.cols);
             py::gil_scoped_release release;
             return std::make_unique<KernelSums>(view, std::move(own_weights), std::move(own_width),
                                                 reused);
           }),
           py::arg("points"), py::arg("weights"), py::arg("width"), py::arg("reused") = false)
      .def("sums", evaluate<false>)
      .def("gradients", evaluate<true>);
  module.def("pair_block", pair_block);
}

}  // namespace itl
