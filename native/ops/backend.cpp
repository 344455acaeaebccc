#include "ops/backend.h"

#include "ops/cpu/kernels.h"
#include "ops/device.h"

namespace dochop::ops {

Gpu* gpu_of(at::Device device) { return device.is_cpu() ? Override::current().stand_in : Device::of(device).select(); }

const Gpu* gpu_for(Kernel kernel, at::Device device) {
  const Gpu* gpu = Override::current().references ? nullptr : gpu_of(device);
  return gpu && !gpu->distrusted[size_t(kernel)] ? gpu : nullptr;
}

bool uses_cpu_kernels(at::Device device) {
  return device.is_cpu() && !Override::current().references && !Override::current().stand_in;
}

const raw::Kernels* kernels_for(Kernel kernel, at::Device device) {
  if (uses_cpu_kernels(device)) return &cpu::kernels().common;
  const Gpu* gpu = gpu_for(kernel, device);
  return gpu ? &gpu->kernels.common : nullptr;
}

}  // namespace dochop::ops
