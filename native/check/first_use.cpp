#include "check/first_use.h"

#include "check/trial.h"
#include "ops/device.h"

namespace dochop::check {
namespace {

constexpr int kTrials = 3;

std::optional<std::string> find_fault(ops::Kernel kernel, at::Device device) {
  try {
    for (int number = 0; number < kTrials; ++number) try_kernel(kernel, Trial(device, number));
    return {};
  } catch (const c10::OutOfMemoryError&) {
    throw;
  } catch (const c10::Error& error) {
    return error.what_without_backtrace();
  } catch (const Error& error) {
    throw_if_aborted();
    return error.what();
  }
}

// After an illegal access, CUDA refuses all further work in the process.
void require_alive(at::Device device, const char* kernel) {
  try {
    ops::Device::of(device).wait();
  } catch (const c10::Error& error) {
    fail<Error>("the kernel ", kernel, " crashed on this card. To do without it, set DOCHOP_REFERENCES=", kernel, ". ",
                error.what_without_backtrace());
  }
}

}  // namespace

std::vector<Fault> check_kernels(at::Device device, const std::vector<std::string>& skipped) {
  ops::KernelSet& distrusted = ops::gpu_of(device)->distrusted;
  for (const std::string& name : skipped) {
    const auto place = std::ranges::find(ops::kKernelNames, name);
    require(place != ops::kKernelNames.end(), "DOCHOP_REFERENCES names \"", name, "\", but the kernels are ",
            c10::Join(", ", ops::kKernelNames));
    distrusted.set(place - ops::kKernelNames.begin());
  }

  std::vector<Fault> faults;
  for (size_t i = 0; i < distrusted.size(); ++i) {
    const auto cause = distrusted[i] ? std::nullopt : find_fault(ops::Kernel(i), device);
    if (!cause) continue;
    require_alive(device, ops::kKernelNames[i]);
    distrusted.set(i), faults.push_back({ops::kKernelNames[i], *cause});
  }
  // The graphs' trial runs a whole model. If it fails without them too, the culprit could be any kernel.
  if (faults.empty() || faults.back().kernel != ops::kKernelNames.back()) return faults;
  if (const auto cause = find_fault(ops::Kernel::kGraphs, device)) distrusted.set(), faults.back() = {"all", *cause};
  return faults;
}

}  // namespace dochop::check
