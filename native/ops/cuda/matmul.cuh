// A linear layer on a few rows, with LoRA's second half, the bias and the residual in the same launch.
// A block streams the weights of 16 outputs once, and its warps divide the inputs.
#pragma once

#include "ops/cuda/tile.cuh"

namespace dochop::cuda::DOCHOP_TARGET {

constexpr int kMatmulOutputs = 16;

// Adds up every Warps-th stretch of Steps steps, from number `share`. All of a stretch is asked for before any is used.
template <class Vector, int Warps, int Steps, int Tiles>
__device__ inline void accumulate(Tile (&tiles)[Tiles], int rows, Rows x, Packed weight, int share) {
  const int vectors = weight.inputs / kVector, outputs = weight.outputs, place = term() / kVector;
  // Past the last row, it is read again, for sums that are not used.
  const auto weights = [&](int output) {
    return static_cast<const Vector*>(weight.data) + int64_t{output < outputs ? output : outputs - 1} * vectors;
  };
  const int own = blockIdx.x * kMatmulOutputs + line();
  const Vector *const upper = weights(own), *const lower = weights(own + 8);
  const Vector* inputs[Tiles];
  each<Tiles>([&](int t) {
    inputs[t] = static_cast<const Vector*>(x[t * 8 + line() < rows ? t * 8 + line() : rows - 1].data);
  });

  for (int first = share * Steps * 4; first < vectors; first += Warps * Steps * 4) {
    Vector a[Steps][2], b[Steps][Tiles];
    each<Steps>([&](int step) {
      const int i = first + step * 4 + place;
      a[step][0] = i < vectors ? read_once(upper + i) : Vector{};
      a[step][1] = i < vectors ? read_once(lower + i) : Vector{};
    });
    each<Steps>([&](int step) {
      const int i = first + step * 4 + place;
      each<Tiles>([&](int t) { b[step][t] = i < vectors ? inputs[t][i] : Vector{}; });
    });
    each<Steps>([&](int step) { each<Tiles>([&](int t) { tiles[t].add(a[step][0], a[step][1], b[step][t]); }); });
  }
}

template <int Tiles, int Warps>
struct MatmulShared {
  float sums[Warps][Tiles * 8][kMatmulOutputs + 1];
};

// A tile for each 8 rows.
template <class Vector, int Tiles, int Warps, int Steps>
__global__ void __launch_bounds__(Warps* kWarp, 1) matmul_kernel(Matmul job) {
  Tile tiles[Tiles];
  accumulate<Vector, Warps, Steps>(tiles, job.rows, job.x, job.weight, warp());
  // The last warps have had least to do.
  accumulate<Vector, Warps, 1>(tiles, job.rows, job.side_x, job.side_weight, Warps - 1 - warp());

  auto& sums = shared<MatmulShared<Tiles, Warps>>().sums;
  each<Tiles>(
      [&](int t) { each<4>([&](int i) { sums[warp()][t * 8 + Tile::column(i)][Tile::row(i)] = tiles[t].sums[i]; }); });
  __syncthreads();

  const int place = threadIdx.x % kMatmulOutputs, output = blockIdx.x * kMatmulOutputs + place;
  if (output >= job.weight.outputs) return;
  for (int row = threadIdx.x / kMatmulOutputs; row < job.rows; row += blockDim.x / kMatmulOutputs) {
    float y = job.bias ? job.bias[output] : 0;
    each<Warps>([&](int w) { y += sums[w][row][place]; });
    if (job.gelu) y = gelu(y);
    if (job.residual) y += load(job.residual[row] + output);
    store(job.out[row] + output, y);
  }
}

template <class Vector, int Tiles, int Warps, int Steps>
void multiply(const Matmul& job) {
  launch(matmul_kernel<Vector, Tiles, Warps, Steps>, divide_up(job.weight.outputs, kMatmulOutputs), Warps * kWarp, job);
}

// With few outputs there are few blocks, and each needs more warps to keep the memory busy.
template <int Tiles, int Steps>
void multiply_halves(const Matmul& job) {
  constexpr int64_t kFewOutputs = 4096, kManyInputs = 1024;
  const bool is_deep = job.weight.outputs <= kFewOutputs && job.weight.inputs > kManyInputs;
  (is_deep ? multiply<Halves, Tiles, 16, Steps> : multiply<Halves, Tiles, 4, Steps>)(job);
}

inline void matmul(const Matmul& job) {
  constexpr int kMostTiles = kMostMatmulRows / 8;
  if (!job.weight.half) multiply<Floats, kMostTiles, 8, 1>(job);
  else if (job.rows <= 8) multiply_halves<1, 4>(job);
  else if (job.rows <= 16) multiply_halves<2, 4>(job);
  else multiply_halves<kMostTiles, 2>(job);
}

}  // namespace dochop::cuda::DOCHOP_TARGET
