// Times a device's ceilings, and each kernel beside its reference at a model's sizes, in bfloat16.
#pragma once

#include "models/spec.h"

namespace dochop::check {

struct Ceilings {
  double bytes_per_second, operations_per_second;
};

struct Timing {
  std::string name;
  double bytes, operations;  // that the kernel cannot do without
  double seconds, reference_seconds;
};

Ceilings measure_ceilings(at::Device device);
std::vector<Timing> time_kernels(at::Device device, const DecoderSpec& spec);

}  // namespace dochop::check
