// The size of the noise near each site, and the correntropy weights that discount outliers.
//
// A row with the leave-one-out residual r keeps exp(-(r / c s)⁶ / 2) of its weight, where s is the
// noise's deviation nearby, and never less than its robust deviation over the kept rows. Where the
// targets bend sharply, s also holds what the fit may miss by.
#pragma once

#include "regression/local/widening.hpp"

namespace itl::regression::local {

// Keeps a reference to the rows.
class Noise {
 public:
  Noise(const Rows& rows, const Layout& layout, bool robust);

  const Vector& kept() const { return kept_; }            // The share of each row's weight.
  const Vector& variances() const { return variances_; }  // By site. Empty before an update.
  // The same with the fits' own error left in, as in HC3 standard errors. Where few rows are in
  // reach, what the fit cannot resolve acts as further noise.
  Vector cautious_variances() const { return product(variances_, inflations_); }
  double deviation() const { return deviation_; }  // Over all the rows that are kept.
  double skew() const { return skew_; }            // As far as it is evident.
  Sites sites() const { return rows_.sites(rows_.targets, kept_); }

  // Both judge the rows by fits at about these widths, and return the mean square of the change in
  // what they keep. `screen` is strict, for fits that outliers may still have pulled.
  double screen(const Sites& sites, const std::vector<LeftOut>& fits, const Vector& widths,
                Context& context);
  double update(const Sites& sites, const std::vector<LeftOut>& fits, const Vector& widths,
                Context& context);

  // For one column: screens the rows by running medians, which no outlier moves far.
  void screen_by_medians(Context& context);

 private:
  Vector residuals_of(const Sites& sites, const std::vector<LeftOut>& fits) const;
  template <class Value>
  double median_of_kept(Value value_of) const;
  double overall_variance(const Vector& residuals) const;
  double median_in(Index level, const Vector& values) const;
  Vector excused(Vector residuals, double overall, const std::vector<LeftOut>& fits) const;
  Vector local_means(const Vector& values, const Vector& kept, Vector widths,
                     Context& context) const;
  Vector rough_variances(const Vector& residuals, double overall, const Vector& widths,
                         Context& context) const;
  Vector with_bends(Vector variances, const Vector& residuals, const Sites& sites,
                    const Vector& widths, Context& context) const;
  double evident_skew(const Vector& residuals, const Vector& kept, const Vector& variances) const;
  Vector correntropies(const Vector& residuals, const Vector& variances, double below,
                       double above) const;
  double change_between(const Vector& before, const Vector& after) const;
  double keep(Vector kept);

  const Rows& rows_;
  Layout layout_, with_slopes_;
  bool robust_;
  std::vector<Index> sample_;  // The rows that set the overall variance, and their say in it.
  Vector says_;
  double step_ = 0;  // To which the targets were recorded.
  Vector voices_;    // The share of each row's weight that has a say.
  Vector kept_, variances_, inflations_;
  double deviation_ = 0, skew_ = 0;
};

}  // namespace itl::regression::local
