// A CPU or a card, as a whole: its memory, and waiting for it.
#pragma once

#include "ops/backend.h"

namespace dochop::ops {

class Device {
 public:
  // Throws if this build cannot use it.
  static Device& of(at::Device device);

  // Makes it the one that this thread's kernels are launched on. Null for a CPU.
  virtual Gpu* select() = 0;
  virtual void wait() = 0;

  // The most bytes that tensors have taken since the last call.
  virtual int64_t take_peak() = 0;
  // Beyond this many bytes of tensors, allocation throws c10::OutOfMemoryError.
  virtual void limit(int64_t bytes) = 0;
  // Returns freed memory to the system.
  virtual void trim() = 0;

 protected:
  ~Device() = default;
};

struct Card {
  std::string name;
  int64_t bytes;
  int capability;  // 89 for an RTX 4090
};

// Whether this build has them. Without, it sees no cards.
bool has_cuda_kernels();
std::vector<Card> cards();

}  // namespace dochop::ops
