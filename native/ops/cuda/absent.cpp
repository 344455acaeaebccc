// Takes card.cpp's place in a build without CUDA kernels.
#include "ops/cpu/arena.h"

namespace dochop::ops {

Device& Device::of(at::Device device) {
  require(device.is_cpu(), "this build has no CUDA kernels");
  return cpu::arena();
}

bool has_cuda_kernels() { return false; }

std::vector<Card> cards() { return {}; }

}  // namespace dochop::ops
