// Aligned storage for vector code.
#pragma once

#include <algorithm>
#include <cstddef>
#include <new>
#include <utility>
#include <vector>

#include "infra/common.hpp"

namespace itl {

struct OutOfMemory : std::bad_alloc {
  explicit OutOfMemory(std::size_t wanted) : bytes(wanted) {}
  std::size_t bytes;
};

void* allocate_aligned(std::size_t bytes);
void free_aligned(void* memory) noexcept;

template <class T>
struct AlignedAllocator {
  using value_type = T;

  AlignedAllocator() = default;
  template <class U>
  AlignedAllocator(const AlignedAllocator<U>&) {}

  T* allocate(std::size_t count) { return static_cast<T*>(allocate_aligned(count * sizeof(T))); }
  void deallocate(T* memory, std::size_t) noexcept { free_aligned(memory); }

  // Without this overload, sizing a vector would write zeros that are about to be overwritten.
  template <class U>
  void construct(U* place) {
    ::new (static_cast<void*>(place)) U;
  }

  bool operator==(const AlignedAllocator&) const { return true; }
  bool operator!=(const AlignedAllocator&) const { return false; }
};

// Buffer<double>(n) is uninitialised; Buffer<double>(n, 0.0) is zeroed.
template <class T>
using Buffer = std::vector<T, AlignedAllocator<T>>;

// A column-major matrix. Each column is aligned and is followed by at least kMaxLanes zeros, so a
// whole vector may be loaded from any row. Entries start uninitialised.
class Columns {
 public:
  Columns() = default;
  Columns(Index rows, Index cols)
      : rows_(rows), cols_(cols), stride_(stride_for(rows)), data_(stride_ * cols) {
    clear_padding(stride_);
  }
  Columns(Index rows, Index cols, double value) : Columns(rows, cols) {
    for (Index c = 0; c < cols; ++c) std::fill_n(col(c), rows, value);
  }
  explicit Columns(const MatrixView& source);

  Index rows() const { return rows_; }
  Index cols() const { return cols_; }
  Index stride() const { return stride_; }
  double* col(Index c) { return data_.data() + c * stride_; }
  const double* col(Index c) const { return data_.data() + c * stride_; }
  double& operator()(Index row, Index c) { return col(c)[row]; }
  double operator()(Index row, Index c) const { return col(c)[row]; }
  MatrixView view() const { return {data_.data(), rows_, cols_, 1, stride_}; }

  // Keeps the first `rows` rows, in place.
  void truncate(Index rows) {
    rows_ = rows;
    clear_padding(round_up(rows, kMaxLanes) + kMaxLanes);
  }

  // The rows at `positions`, in that order.
  Columns gather(const Index* positions, Index count) const;

 private:
  // An odd number of cache lines, so that the columns of a wide matrix share no cache set.
  static Index stride_for(Index rows) { return ((ceil_div(rows, kMaxLanes) + 1) | 1) * kMaxLanes; }

  void clear_padding(Index end) {
    for (Index c = 0; c < cols_; ++c) std::fill(col(c) + rows_, col(c) + end, 0.0);
  }

  Index rows_ = 0;
  Index cols_ = 0;
  Index stride_ = 0;
  Buffer<double> data_;
};

template <class Values>
Columns column_of(const Values& values) {
  return Columns(MatrixView{values.data(), length(values), 1, 1, 0});
}

}  // namespace itl
