#include "streams/archive.hpp"

#include <cmath>
#include <stdexcept>

namespace itl::streams {
namespace {

[[noreturn]] void refuse(const std::string& field) {
  throw std::invalid_argument("the saved state is damaged, in its field " + field);
}

}  // namespace

void Archive::field(const char* name, double* values, Index count) {
  Vector& held = fields_[prefix_ + name];
  if (!loading_) return held.assign(values, values + count);
  const auto is_nan = [](double value) { return std::isnan(value); };
  if (length(held) != count || std::any_of(held.begin(), held.end(), is_nan))
    refuse(prefix_ + name);
  std::copy(held.begin(), held.end(), values);
  fields_.erase(prefix_ + name);
}

void Archive::field(const char* name, Index& value, Index most) {
  double number = static_cast<double>(value);
  field(name, number);
  if (number < 0 || number > most || number != std::floor(number)) refuse(prefix_ + name);
  value = static_cast<Index>(number);
}

void Archive::finish_loading() const {
  if (!fields_.empty()) refuse(fields_.begin()->first);
}

}  // namespace itl::streams
