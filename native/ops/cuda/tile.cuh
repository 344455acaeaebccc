// A warp's product on the tensor cores, from operands that come straight from memory in whole vectors.
// A sum does not mind the order of its terms, so a lane takes 8 consecutive values where PTX would interleave them.
#pragma once

#include "ops/cuda/values.cuh"

namespace dochop::cuda::DOCHOP_TARGET {

// A step of a product is 32 terms. A lane holds kVector of them, from term(), for the operand's row line().
constexpr int kTerms = 4 * kVector;
__device__ inline int line() { return lane() / 4; }
__device__ inline int term() { return lane() % 4 * kVector; }

// `Vector` is Halves or Floats, as the row is.
template <class Vector>
__device__ inline Vector read(Row row, bool exists) {
  return exists ? *static_cast<const Vector*>(row.data) : Vector{};
}

__device__ inline void convert(Floats values, Floats& out) { out = values; }
__device__ inline void convert(Floats values, Halves& out) { out = narrow(values); }

// Value `i` of each of 8 vectors.
__device__ inline Floats column(const Floats (&rows)[kVector], int i) {
  return floats([&](int row) { return rows[row][i]; });
}

__device__ inline Halves column(const Halves (&rows)[kVector], int i) {
  Halves result;
  each<kVector / 2>([&](int j) {
    const uint32_t low = rows[2 * j].pairs[i / 2], high = rows[2 * j + 1].pairs[i / 2];
    result.pairs[j] = i % 2 ? low >> 16 | (high & 0xffff0000) : (low & 0xffff) | high << 16;
  });
  return result;
}

// 16 × 8 sums, of which a lane holds four.
struct Tile {
  float sums[4] = {};

  __device__ static int row(int i) { return line() + i / 2 * 8; }
  __device__ static int column(int i) { return lane() % 4 * 2 + i % 2; }

  // Adds a · bᵀ, where `upper` and `lower` are from a's rows line() and line() + 8.
  __device__ void add(Halves upper, Halves lower, Halves b) {
    mma(sums, {upper.pairs[0], lower.pairs[0], upper.pairs[1], lower.pairs[1]}, {b.pairs[0], b.pairs[1]});
    mma(sums, {upper.pairs[2], lower.pairs[2], upper.pairs[3], lower.pairs[3]}, {b.pairs[2], b.pairs[3]});
  }

  // A float is the sum of three bfloat16 values. Six of the nine products are large enough to matter.
  __device__ void add(Floats upper, Floats lower, Floats b) {
#pragma unroll 1
    for (int i = 0; i < 3; ++i) {
      const Halves upper_piece = take_piece(upper), lower_piece = take_piece(lower);
      Floats rest = b;
#pragma unroll 1
      for (int j = 0; i + j < 3; ++j) add(upper_piece, lower_piece, take_piece(rest));
    }
  }

 private:
  __device__ static Halves take_piece(Floats& rest) {
    const Halves piece = narrow(rest);
    const Floats taken = widen(piece);
    each([&](int i) { rest[i] -= taken[i]; });
    return piece;
  }
};

}  // namespace dochop::cuda::DOCHOP_TARGET
