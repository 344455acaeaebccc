// A linear layer on a few rows, with LoRA's second half, the bias and the residual in the same launch.
// A block streams the weights of 16 outputs once, and its warps divide the inputs.
#pragma once

#include "ops/cuda/tile.cuh"

namespace dochop::cuda::DOCHOP_TARGET {

constexpr int kMatmulWarps = 8, kMatmulOutputs = 16;
constexpr int kStepsInFlight = 4;  // a warp asks for this many steps' weights before it uses the first

template <class Vector, int Tiles>
__device__ inline void accumulate(Tile (&tiles)[Tiles], int rows, Rows x, Packed weight) {
  const int output = blockIdx.x * kMatmulOutputs + line(), inputs = weight.inputs;
  const Rows matrix{{weight.data, weight.half}, inputs};
  for (int first = warp() * kTerms; first < inputs; first += kStepsInFlight * kMatmulWarps * kTerms) {
    const auto start = [&](int step) { return first + step * kMatmulWarps * kTerms; };
    Vector upper[kStepsInFlight], lower[kStepsInFlight];
    each<kStepsInFlight>([&](int step) {
      const int c = start(step) + term();
      upper[step] = read<Vector>(matrix[output] + c, c < inputs && output < weight.outputs);
      lower[step] = read<Vector>(matrix[output + 8] + c, c < inputs && output + 8 < weight.outputs);
    });
    each<kStepsInFlight>([&](int step) {
      if (start(step) >= inputs) return;
      each<Tiles>([&](int t) {
        const int c = start(step) + term(), row = t * 8 + line();
        tiles[t].add(upper[step], lower[step], read<Vector>(x[row] + c, c < inputs && row < rows));
      });
    });
  }
}

template <int Tiles>
struct MatmulShared {
  float sums[kMatmulWarps][Tiles * 8][kMatmulOutputs + 1];
};

// A tile for each 8 rows.
template <class Vector, int Tiles>
__global__ void __launch_bounds__(kMatmulWarps* kWarp) matmul_kernel(Matmul job) {
  Tile tiles[Tiles];
  accumulate<Vector>(tiles, job.rows, job.x, job.weight);
  accumulate<Vector>(tiles, job.rows, job.side_x, job.side_weight);

  auto& sums = shared<MatmulShared<Tiles>>().sums;
  each<Tiles>(
      [&](int t) { each<4>([&](int i) { sums[warp()][t * 8 + Tile::column(i)][Tile::row(i)] = tiles[t].sums[i]; }); });
  __syncthreads();

  const int place = threadIdx.x % kMatmulOutputs, output = blockIdx.x * kMatmulOutputs + place;
  if (output >= job.weight.outputs) return;
  for (int row = threadIdx.x / kMatmulOutputs; row < job.rows; row += blockDim.x / kMatmulOutputs) {
    float y = job.bias ? job.bias[output] : 0;
    each<kMatmulWarps>([&](int w) { y += sums[w][row][place]; });
    if (job.gelu) y = gelu(y);
    if (job.residual) y += load(job.residual[row] + output);
    store(job.out[row] + output, y);
  }
}

inline void matmul(const Matmul& job) {
  const auto kernel = !job.weight.half ? matmul_kernel<Floats, kMostMatmulRows / 8>
                      : job.rows <= 8  ? matmul_kernel<Halves, 1>
                      : job.rows <= 16 ? matmul_kernel<Halves, 2>
                                       : matmul_kernel<Halves, kMostMatmulRows / 8>;
  launch(kernel, divide_up(job.weight.outputs, kMatmulOutputs), kMatmulWarps * kWarp, job);
}

}  // namespace dochop::cuda::DOCHOP_TARGET
