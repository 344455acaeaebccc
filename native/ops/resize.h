// Antialiased resizing of 8-bit pictures, in the fixed-point arithmetic that gives torchvision's exact bytes.
// libtorch has the same operations, but not the Lanczos one in every release that dochop supports.
#pragma once

#include "ops/tensor.h"

namespace dochop::ops {

enum class Filter { kBicubic, kLanczos };

// `pixels` is a contiguous uint8 [height, width, 3] on the CPU.
Tensor resize(const Tensor& pixels, int64_t height, int64_t width, Filter filter);

}  // namespace dochop::ops
