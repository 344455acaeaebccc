// The engine's argument types, read from their JavaScript forms.
#pragma once

#include "addon/values.h"
#include "engine/losses.h"
#include "engine/optimizer.h"
#include "engine/scheduler.h"
#include "team/team.h"

namespace dochop::addon {

at::Device read_device(const Reader& in);
ModelSpec read_spec(const Reader& spec);
at::ScalarType read_stored_type(const Reader& dtype);
StoredTensor read_stored_tensor(const Reader& tensor);
Adapter::Target read_target(const Reader& target);
Tensor read_pixels(const Reader& pixels);
ImagePlan read_image_plan(const Reader& plan);
Prompt read_prompt(const Reader& prompt);
ops::Distribution read_distribution(const Reader& distribution, const Model& model);
Generation read_generation(const Reader& call, const Model& model);
Group read_group(const Reader& group);
Batching read_batching(const Reader& batching);
GrpoSettings read_grpo_settings(const Reader& settings);
Pair read_pair(const Reader& in);
Place read_place(const Reader& in);
AdamW::Step read_step(const Reader& step);

}  // namespace dochop::addon
