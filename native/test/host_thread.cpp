// A block's threads are fibers. One warp runs as far as it can before the next starts, and blocks alternate between
// ascending and descending order, so that a missing barrier gives a wrong result.
#undef _FORTIFY_SOURCE  // which would refuse a jump to another stack

#include "test/host_thread.h"

#include <c10/util/BFloat16.h>
#include <setjmp.h>
#include <ucontext.h>

#include <vector>

#include "error.h"

namespace dochop::cuda::host {
namespace {

constexpr int kWarp = 32, kMostThreads = 1024;
constexpr size_t kStack = 64 << 10;

enum class Waits { kForWarp, kForBlock, kForEver };

// ucontext starts a fiber. Switching is by longjmp, which makes no system call.
struct Fiber {
  std::vector<char> stack;
  jmp_buf place;
  Waits waits;
};

Fiber fibers[kMostThreads];
jmp_buf scheduler;
const std::function<void()>* body;
Offer offers[2][kWarp];  // taken in turn, so that a lane which runs ahead overwrites nothing that another has to read
unsigned turn;

[[gnu::noinline]] void wait(Waits reason) {
  fibers[threadIdx.x].waits = reason;
  if (!_setjmp(fibers[threadIdx.x].place)) _longjmp(scheduler, 1);
}

void live() {
  for (;; wait(Waits::kForEver)) (*body)();
}

[[gnu::noinline]] void resume(int thread) {
  threadIdx.x = thread;
  if (_setjmp(scheduler)) return;
  Fiber& fiber = fibers[threadIdx.x];
  if (!fiber.stack.empty()) _longjmp(fiber.place, 1);
  fiber.stack.resize(kStack);
  ucontext_t context;
  getcontext(&context);
  context.uc_stack = {fiber.stack.data(), 0, kStack};
  makecontext(&context, live, 0);
  setcontext(&context);
}

// Up to its next barrier. Returns whether any lane stands there.
bool run_warp(int first, bool descending, bool starting) {
  for (;; starting = false) {
    int counts[3] = {};
    for (int i = 0; i < kWarp; ++i) {
      const int thread = first + (descending ? kWarp - 1 - i : i);
      if (starting || fibers[thread].waits != Waits::kForEver) resume(thread);
      ++counts[int(fibers[thread].waits)];
    }
    ++turn;
    const auto [exchanging, at_barrier, finished] = counts;
    if (exchanging == kWarp) continue;
    if (at_barrier == kWarp || finished == kWarp) return at_barrier > 0;
    for (Fiber& fiber : fibers) fiber.stack.clear();
    fail<Error>("a warp diverged: ", exchanging, " lanes exchange, and ", at_barrier, " are at a barrier");
  }
}

void run_block(int threads) {
  const bool descending = ++blocks_started % 2;
  for (bool starting = true, running = true; running; starting = false) {
    running = false;
    for (int first = 0; first < threads; first += kWarp)
      running |= run_warp(descending ? threads - kWarp - first : first, descending, starting);
  }
}

}  // namespace

void run_grid(dim3 blocks, int threads, const std::function<void()>& thread) {
  require<Error>(blocks.x > 0 && blocks.y > 0 && blocks.z > 0 && blocks.y <= 65535 && blocks.z <= 65535 &&
                     threads > 0 && threads <= kMostThreads && threads % kWarp == 0,
                 "CUDA would refuse this launch");
  gridDim = blocks, blockDim = dim3(threads), body = &thread;
  for (blockIdx.z = 0; blockIdx.z < blocks.z; ++blockIdx.z) {
    for (blockIdx.y = 0; blockIdx.y < blocks.y; ++blockIdx.y) {
      for (blockIdx.x = 0; blockIdx.x < blocks.x; ++blockIdx.x) run_block(threads);
    }
  }
}

void __syncthreads() { wait(Waits::kForBlock); }

const Offer* gather_warp(const void* offer, size_t bytes) {
  Offer* const all = offers[turn % 2];
  std::memcpy(all[threadIdx.x % kWarp], offer, bytes);
  wait(Waits::kForWarp);
  return all;
}

uint32_t narrow(float low, float high) { return c10::BFloat16(low).x | uint32_t{c10::BFloat16(high).x} << 16; }

// From the PTX manual's "Matrix Fragments for mma.m16n8k16 with floating point type".
void mma(float (&c)[4], const uint32_t (&a)[4], const uint32_t (&b)[2]) {
  struct Fragments {
    c10::BFloat16 a[8], b[4];
  };
  const uint32_t own[] = {a[0], a[1], a[2], a[3], b[0], b[1]};
  const Offer* const lanes = gather_warp(own, sizeof(own));
  const auto of = [&](int group, int k) { return reinterpret_cast<const Fragments*>(lanes[4 * group + k % 8 / 2]); };
  for (int i = 0; i < 4; ++i) {
    const int lane = threadIdx.x % kWarp, row = lane / 4 + i / 2 * 8, column = lane % 4 * 2 + i % 2;
    for (int k = 0; k < 16; ++k)
      c[i] += float(of(row % 8, k)->a[k % 2 + row / 8 * 2 + k / 8 * 4]) * float(of(column, k)->b[k % 2 + k / 8 * 2]);
  }
}

}  // namespace dochop::cuda::host
