#include "infra/buffer.hpp"

#include <cstdint>
#include <cstdlib>

#if defined(__linux__)
#include <sys/mman.h>
#endif

namespace itl {

constexpr std::uintptr_t kAlignment = kMaxLanes * sizeof(double);

#if defined(ITLKIT_EXACT_ALLOCATIONS)
// With no slack on either side, a sanitizer sees every access that strays.
void* allocate_aligned(std::size_t bytes) {
  void* memory = nullptr;
  if (posix_memalign(&memory, kAlignment, bytes) != 0) throw OutOfMemory(bytes);
  return memory;
}

void free_aligned(void* memory) noexcept { std::free(memory); }
#else
// Aligning by hand inside a plain block lets malloc reuse freed memory, which aligned_alloc's
// split blocks defeat. The block's own address is kept just before the aligned one.
void* allocate_aligned(std::size_t bytes) {
  void* block = bytes < PTRDIFF_MAX - kAlignment ? std::malloc(bytes + kAlignment) : nullptr;
  if (!block) throw OutOfMemory(bytes);
  const std::uintptr_t start = (reinterpret_cast<std::uintptr_t>(block) | (kAlignment - 1)) + 1;
#if defined(__linux__)
  // Faulting a large block in by 4 KiB pages takes longer than most passes over it.
  constexpr std::uintptr_t kPage = 4096, kLarge = 4 << 20;
  if (bytes >= kLarge) madvise(reinterpret_cast<void*>(start & ~(kPage - 1)), bytes, MADV_HUGEPAGE);
#endif
  reinterpret_cast<void**>(start)[-1] = block;
  return reinterpret_cast<void*>(start);
}

void free_aligned(void* memory) noexcept { std::free(static_cast<void**>(memory)[-1]); }
#endif

Columns::Columns(const MatrixView& source) : Columns(source.rows, source.cols) {
  // Rows transposed at a time, to stay in the L1 cache. Long rows can all fall in one of its sets.
  const Index band = source.row_stride > 16 ? kMaxLanes : 256;
  for (Index begin = 0; begin < rows_; begin += band) {
    const Index end = std::min(rows_, begin + band);
    for (Index c = 0; c < cols_; ++c) {
      double* column = col(c);
      for (Index i = begin; i < end; ++i) column[i] = source(i, c);
    }
  }
}

Columns Columns::gather(const Index* positions, Index count) const {
  Columns result(count, cols_);
  for (Index c = 0; c < cols_; ++c) {
    const double* from = col(c);
    double* to = result.col(c);
    for (Index i = 0; i < count; ++i) to[i] = from[positions[i]];
  }
  return result;
}

}  // namespace itl
