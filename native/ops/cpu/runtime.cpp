// What the kernels ask of their surroundings: an instruction set, threads and scratch memory.
#include <ATen/Parallel.h>
#include <c10/core/CPUAllocator.h>

#include <atomic>
#include <cstdlib>
#include <string_view>
#include <vector>

#include "error.h"
#include "ops/cpu/kernels.h"

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace dochop::cpu {

// clang-format off
namespace portable { extern const Kernels kKernels; }
namespace avx2 { extern const Kernels kKernels; }
namespace avx512 { extern const Kernels kKernels; }
namespace avx512_bf16 { extern const Kernels kKernels; }
// clang-format on

namespace {

// Fastest last.
std::vector<const Kernels*> runnable() {
  std::vector<const Kernels*> found = {&portable::kKernels};
#ifdef __x86_64__
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return found;
  found.push_back(&avx2::kKernels);
  if (!__builtin_cpu_supports("avx512bw") || !__builtin_cpu_supports("avx512dq") ||
      !__builtin_cpu_supports("avx512vl")) {
    return found;
  }
  found.push_back(&avx512::kKernels);
  if (__builtin_cpu_supports("avx512bf16")) found.push_back(&avx512_bf16::kKernels);
#endif
  return found;
}

const Kernels& choose() {
  const char* wanted = std::getenv("DOCHOP_ISA");
  if (!wanted || !*wanted) return *runnable().back();
  std::string names;
  for (const Kernels* candidate : runnable()) {
    if (std::string_view(candidate->name) == wanted) return *candidate;
    names += c10::str(names.empty() ? "" : ", ", candidate->name);
  }
  fail<InputError>("DOCHOP_ISA is \"", wanted, "\", but this processor runs only: ", names);
}

// Decays and softmax tails reach denormal numbers, which many x86 processors handle a hundred times more slowly.
struct FlushDenormals {
#ifdef __x86_64__
  const unsigned saved = _mm_getcsr();
  FlushDenormals() { _mm_setcsr(saved | 0x8040); }
  ~FlushDenormals() { _mm_setcsr(saved); }
#endif
};

}  // namespace

const Kernels& kernels() {
  static const Kernels& chosen = choose();
  return chosen;
}

int thread_count() { return at::get_num_threads(); }

void run_parallel(int64_t count, void (*work)(const void*, int64_t), const void* context) {
  std::atomic<int64_t> next = 0;
  at::parallel_for(0, count, 1, [&](int64_t, int64_t) {
    [[maybe_unused]] const FlushDenormals flush;
    for (int64_t item = next++; item < count; item = next++) work(context, item);
  });
}

void* thread_buffer(size_t bytes) {
  thread_local c10::DataPtr buffer;
  thread_local size_t capacity = 0;
  if (bytes > capacity) {
    buffer = c10::GetCPUAllocator()->allocate(2 * bytes);
    capacity = 2 * bytes;
  }
  return buffer.get();
}

}  // namespace dochop::cpu
