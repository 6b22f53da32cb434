// The changing state of a tracker or filter, as lists of numbers with names.
#pragma once

#include <map>
#include <string>
#include <utility>

#include "infra/buffer.hpp"
#include "infra/vectors.hpp"

namespace itl::streams {

// A class names its fields once, in `exchange(Archive&)`, which both saves and loads them. Their
// names and sizes are the pickle format: they must not depend on the instruction set, and a change
// needs a migration in the Python class.
class Archive {
 public:
  using Fields = std::map<std::string, Vector>;

  Archive() = default;
  explicit Archive(Fields saved) : fields_(std::move(saved)), loading_(true) {}

  void field(const char* name, double* values, Index count);
  void field(const char* name, double& value) { field(name, &value, 1); }
  void field(const char* name, Index& value, Index most);  // A whole number from 0 to `most`.

  // Exchanges a member, whose fields are then called "name.field".
  template <class Part>
  void part(const char* name, Part& member) {
    const std::string outer = std::exchange(prefix_, prefix_ + name + ".");
    member.exchange(*this);
    prefix_ = outer;
  }

  bool loading() const { return loading_; }
  const Fields& fields() const { return fields_; }
  void finish_loading() const;  // Throws if a field was left unread.

 private:
  Fields fields_;
  std::string prefix_;
  bool loading_ = false;
};

}  // namespace itl::streams
