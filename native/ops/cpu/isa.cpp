// All the CPU kernels, for the one instruction set that DOCHOP_ISA names.
#include "ops/cpu/attention_backward.h"
#include "ops/cpu/attention_narrow.h"
#include "ops/cpu/delta.h"
#include "ops/cpu/matmul.h"
#include "ops/cpu/rowwise.h"
#include "ops/cpu/softmax.h"

namespace dochop::cpu::DOCHOP_ISA {

extern constexpr Kernels kKernels = {
    .name = DOCHOP_ISA_NAME,
    .panel = kPanel,
    .common = {norm, norm_backward, gate, gate_backward, rotate, remember, convolve, convolve_backward, sample, score,
               dropout},
    .pack = [](Rows in, bool transposed, Packed out) { (out.half ? pack<Pair> : pack<float>)(in, transposed, out); },
    .transpose = [](Packed in, Packed out) { (in.half ? transpose_packed<Pair> : transpose_packed<float>)(in, out); },
    .unpack_rows = [](Packed in, const int64_t* rows, int64_t count,
                      float* out) { (in.half ? unpack_rows<Pair> : unpack_rows<float>)(in, rows, count, out); },
    .matmul = [](const Matmul& job) { job.weight.half ? Multiplier<Pair>(job).run() : Multiplier<float>(job).run(); },
    .attend =
        [](const Attention& job, const AttentionParts& parts) {
          if (is_narrow(job)) return attend_narrowly(job, parts);
          (job.q.first.half ? attend<Operand<Pair>> : attend<float>)(job, parts);
        },
    .attend_backward =
        [](const Attention& job, const AttentionGradient& d) {
          (job.q.first.half ? attend_backward<Operand<Pair>> : attend_backward<float>)(job, d);
        },
    .delta = delta,
    .delta_backward = delta_backward,
};

}  // namespace dochop::cpu::DOCHOP_ISA
