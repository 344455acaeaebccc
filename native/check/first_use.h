// Before a card computes anything, each kernel is compared there with its reference, and replaced by it if they differ.
#pragma once

#include "ops/tensor.h"

namespace dochop::check {

struct Fault {
  std::string kernel, cause;
};

// The kernels named in `skipped` are replaced without a trial.
std::vector<Fault> check_kernels(at::Device device, const std::vector<std::string>& skipped);

}  // namespace dochop::check
