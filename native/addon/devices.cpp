#include "addon/devices.h"

#include <ATen/Parallel.h>
#include <torch/version.h>

#include "addon/arguments.h"
#include "addon/call.h"
#include "check/bench.h"
#include "check/first_use.h"
#include "ops/cpu/kernels.h"
#include "ops/device.h"

namespace dochop::addon {

using Napi::Env;
using Napi::Value;

Value describe(Env env, const Reader&) {
  const auto make_card = [&](const ops::Card& card) {
    return make_object(env, {{"name", Value::From(env, card.name)},
                             {"bytes", Value::From(env, card.bytes)},
                             {"capability", Value::From(env, card.capability)}});
  };
  return make_object(env, {{"libtorch", Value::From(env, TORCH_VERSION)},
                           {"kernels", Value::From(env, cpu::kernels().name)},
                           {"threads", Value::From(env, at::get_num_threads())},
                           {"cudaKernels", Value::From(env, ops::has_cuda_kernels())},
                           {"cards", make_list(env, ops::cards(), make_card)}});
}

Value check_kernels(Env env, const Reader& in) {
  const at::Device device = read_device(in["device"]);
  require(device.is_cuda(), "only a GPU's kernels can be replaced");
  return run_later(env, [device, skipped = in["skipped"].list(&Reader::text)]() -> Result {
    return [faults = check::check_kernels(device, skipped)](Env js) {
      return make_list(js, faults, [&](const check::Fault& fault) {
        return make_object(js, {{"kernel", Value::From(js, fault.kernel)}, {"cause", Value::From(js, fault.cause)}});
      });
    };
  });
}

Value measure_ceilings(Env env, const Reader& in) {
  return run_later(env, [device = read_device(in["device"])]() -> Result {
    return [ceilings = check::measure_ceilings(device)](Env js) {
      return make_object(js, {{"bytesPerSecond", Value::From(js, ceilings.bytes_per_second)},
                              {"operationsPerSecond", Value::From(js, ceilings.operations_per_second)}});
    };
  });
}

Value time_kernels(Env env, const Reader& in) {
  return run_later(env, [device = read_device(in["device"]), spec = read_spec(in["spec"])]() -> Result {
    return [timings = check::time_kernels(device, spec.decoder)](Env js) {
      return make_list(js, timings, [&](const check::Timing& timing) {
        return make_object(js, {{"name", Value::From(js, timing.name)},
                                {"bytes", Value::From(js, timing.bytes)},
                                {"operations", Value::From(js, timing.operations)},
                                {"seconds", Value::From(js, timing.seconds)},
                                {"referenceSeconds", Value::From(js, timing.reference_seconds)}});
      });
    };
  });
}

Value take_peak(Env env, const Reader& in) {
  return run_later(env, [device = read_device(in["device"])]() -> Result {
    return [bytes = ops::Device::of(device).take_peak()](Env js) { return Value::From(js, bytes); };
  });
}

Value limit_memory(Env env, const Reader& in) {
  const int64_t bytes = in["bytes"].absent() ? INT64_MAX : std::max<int64_t>(in["bytes"].integer(), 1);
  return run_later(env, [device = read_device(in["device"]), bytes]() -> Result {
    ops::Device::of(device).limit(bytes);
    return nullptr;
  });
}

}  // namespace dochop::addon
