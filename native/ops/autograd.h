// Gives a fused operation its gradient, as a closure. Only autograd.cpp pays for compiling autograd's headers.
#pragma once

#include <functional>

#include "ops/tensor.h"

namespace dochop::ops {

// From the output's gradient to one for each input. It runs at most once, and is then freed with all that it holds.
using Backward = std::function<Tensors(const Tensor&)>;

bool needs_gradient(at::TensorList inputs);

// Returns `output` with `backward` as its gradient. To use the output, `backward` must hold a detached alias.
Tensor attach(const Tensor& output, at::TensorList inputs, Backward backward);

// The same, at no cost where no input needs a gradient.
template <class Closure>
Tensor differentiable(const Tensor& output, at::TensorList inputs, Closure&& backward) {
  return needs_gradient(inputs) ? attach(output, inputs, std::forward<Closure>(backward)) : output;
}

// Activation checkpointing: keeps only the inputs, and runs `function` again in the backward pass.
Tensor checkpoint(const std::function<Tensor(const Tensors&)>& function, const Tensors& inputs);

}  // namespace dochop::ops
