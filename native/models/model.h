// A loaded checkpoint. It is never written to, so one copy serves sampling, training and the reference policy.
#pragma once

#include "models/decoder.h"
#include "models/image.h"

namespace dochop {

struct Model {
  Model(const ModelSpec& architecture, Weights weights);

  at::Device device() const { return options.device(); }

  const ModelSpec spec;
  const at::TensorOptions options;
  const Decoder decoder;
  const std::shared_ptr<const Tower> tower;
  const std::vector<std::vector<Module>> linears;
};

}  // namespace dochop
