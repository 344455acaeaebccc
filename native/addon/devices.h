// The functions about devices, rather than models. lib/engine/native.ts documents them.
#pragma once

#include "addon/values.h"

namespace dochop::addon {

Napi::Value describe(Napi::Env env, const Reader& in);
Napi::Value check_kernels(Napi::Env env, const Reader& in);
Napi::Value measure_ceilings(Napi::Env env, const Reader& in);
Napi::Value time_kernels(Napi::Env env, const Reader& in);
Napi::Value take_peak(Napi::Env env, const Reader& in);
Napi::Value limit_memory(Napi::Env env, const Reader& in);

}  // namespace dochop::addon
