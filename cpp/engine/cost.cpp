#include "engine/cost.hpp"

namespace itl {

double exact_cycles(const Columns& sources, const Columns& weights, const Query& query) {
  const double n = sources.rows(), pairs = query.targets ? n * query.targets->rows() : n * n / 2;
  return pairs * (0.7 + 0.1 * sources.cols() +
                  0.2 * std::max<Index>(1, weights.cols()) * length(query.terms));
}

}  // namespace itl
namespace itl {
bool far_field_pays(Index targets, Index sources, Index dims, Index) {
  const double per_point = dims == 1 ? 30 : 80;
  return 1.0 * targets * sources > per_point * (targets + sources) + 2000;
}
}  // namespace itl
