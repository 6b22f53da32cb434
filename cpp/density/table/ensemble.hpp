// A fitted density on a table: the mean of several members, each fitted without some of the rows.
#pragma once

#include "density/table/mixture.hpp"

namespace itl::density {

// There are as many folds of rows as members. Each member leaves out a quarter of them, from its
// own on.
inline bool leaves_out(Index member, Index fold, Index members) {
  return (fold - member + members) % members < members / 4;
}

class Ensemble {
 public:
  // Each member's weights add up to 1. Throws if one has no kernel.
  Ensemble(Layout layout, std::vector<Mixture> members);

  Ensemble(Ensemble&&) = default;  // A copy would view the kernels of its original.

  const Layout& layout() const { return layout_; }
  const std::vector<Mixture>& members() const { return members_; }
  const std::vector<KernelView<const double>>& kernels() const { return kernels_; }

  // With `folds`, each row is scored by the members that left its fold out.
  void log_density(const MatrixView& rows, const double* folds, double* out,
                   Context& context) const;

  // Turns each row of so many uniform numbers into a row of the table.
  Index uniforms() const { return 2 * length(layout_.columns) + 1; }
  void draw(const MatrixView& uniforms, double* out, Context& context) const;

 private:
  void draw_row(const MatrixView& uniforms, Index row, Vector& places, double* out) const;

  Layout layout_;
  std::vector<Mixture> members_;
  std::vector<KernelView<const double>> kernels_;  // Of all members.
  Vector weights_below_;
};

}  // namespace itl::density
