// Gives a fused operation its gradient, as a closure. Only autograd.cpp pays for compiling autograd's headers.
#pragma once

#include <functional>

#include "ops/tensor.h"

namespace dochop::ops {

// From each output's gradient to one for each input. It runs at most once, and is then freed with all that it holds.
using Backward = std::function<Tensors(const Tensors&)>;

bool needs_gradient(at::TensorList inputs);

// Returns `outputs` with `backward` as their gradient. To use an output, `backward` must hold a detached alias.
Tensors attach(Tensors outputs, at::TensorList inputs, Backward backward);

// The same for one output, at no cost where no input needs a gradient.
template <class Closure>
Tensor differentiable(const Tensor& output, at::TensorList inputs, Closure&& backward) {
  if (!needs_gradient(inputs)) return output;
  return attach({output}, inputs, [closure = std::forward<Closure>(backward)](const Tensors& d_outputs) -> Tensors {
    return closure(d_outputs[0]);
  })[0];
}

// Activation checkpointing: keeps only the inputs, and runs `function` again in the backward pass.
Tensor checkpoint(const std::function<Tensor(const Tensors&)>& function, const Tensors& inputs);

// An activation, and how the backward pass gets it back. Cheap ones, such as a norm's or a gate's, are never kept.
struct Activation {
  Tensor value;
  std::function<Tensor()> again;
};

inline Activation kept(const Tensor& x) {
  return {x, [x] { return x; }};
}
inline Activation recomputed(std::function<Tensor()> compute) { return {compute(), std::move(compute)}; }

}  // namespace dochop::ops
