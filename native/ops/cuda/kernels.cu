// All the CUDA kernels. nvcc compiles this for a card, and the tests compile it again for the host.
#include "ops/cuda/attention.cuh"
#include "ops/cuda/delta.cuh"
#include "ops/cuda/delta_step.cuh"
#include "ops/cuda/matmul.cuh"
#include "ops/cuda/rowwise.cuh"
#include "ops/cuda/softmax.cuh"
#include "ops/cuda/update.cuh"

namespace dochop::cuda::DOCHOP_TARGET {

Kernels kernels() {
  const raw::Kernels common = {
      .norm = [](const Norm& job, auto... rest) { launch_rows(norm_kernel, job.rows, job.width, job, rest...); },
      .norm_backward = [](const Norm& job,
                          auto... rest) { launch_rows(norm_backward_kernel, job.rows, job.width, job, rest...); },
      .gate =
          [](const Gate& job, Rows out) {
            launch(gate_kernel, dim3(job.rows, divide_up(job.width, kGateThreads * kVector)), kGateThreads, job, out);
          },
      .gate_backward = [](const Gate& job,
                          auto... rest) { launch_rows(gate_backward_kernel, job.rows, job.width, job, rest...); },
      .rotate = [](const Rotate& job) { launch(rotate_kernel, dim3(job.tokens, job.heads), kWarp, job); },
      .remember =
          [](const Remember& job) {
            launch(remember_kernel, dim3(job.q.tokens, job.q.heads + job.k.heads + job.v.heads), kWarp, job);
          },
      .convolve = [](const Convolve& job, Rows out) { launch_rows(convolve_kernel, job.tokens, job.width, job, out); },
      .convolve_backward =
          [](const Convolve& job, auto... rest) {
            launch_rows(convolve_backward_kernel, job.tokens, job.width, job, rest...);
          },
      .sample =
          [](const Logits& logits, int64_t draws, auto... rest) {
            launch(sample_kernel, draws, threads_for(logits.width, kSoftmaxThreads), logits, rest...);
          },
      .score =
          [](const Logits& logits, int64_t rows, auto... rest) {
            launch(score_kernel, rows, threads_for(logits.width, kSoftmaxThreads), logits, rest...);
          },
      .dropout = [](const Dropout& job, float* out) { launch_rows(dropout_kernel, job.rows, job.width, job, out); },
  };
  return {
      .common = common,
      .matmul = matmul,
      .attend = attend,
      .delta = delta,
      .delta_backward = delta_backward,
      .delta_step =
          [](const DeltaStep& job) {
            launch(delta_step_kernel, dim3(job.rows, job.value_heads), kStepWarps * kWarp, job);
          },
      .advantages = [](int64_t groups, auto... rest) { launch(advantages_kernel, groups, kWarp, rest...); },
      .adamw = [](const AdamW& job) { launch(adamw_kernel, divide_up(job.count, kAdamThreads), kAdamThreads, job); },
  };
}

}  // namespace dochop::cuda::DOCHOP_TARGET
