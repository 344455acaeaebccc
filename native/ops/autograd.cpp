#include "ops/autograd.h"

#include <torch/csrc/autograd/autograd.h>
#include <torch/csrc/autograd/custom_function.h>

#include <algorithm>

namespace dochop::ops {
namespace {

struct Closure : torch::CustomClassHolder {
  Tensors outputs;
  Backward backward;
};

struct Fused : torch::autograd::Function<Fused> {
  static Tensors forward(torch::autograd::AutogradContext* context, at::TensorList,
                         c10::intrusive_ptr<Closure> closure) {
    context->saved_data["closure"] = at::IValue::make_capsule(closure);
    return std::move(closure->outputs);
  }

  static Tensors backward(torch::autograd::AutogradContext* context, const Tensors& d_outputs) {
    throw_if_aborted();
    auto& closure = static_cast<Closure&>(*context->saved_data["closure"].toCapsule());
    Tensors gradients = std::exchange(closure.backward, nullptr)(d_outputs);
    gradients.emplace_back();  // the closure's own
    return gradients;
  }
};

}  // namespace

bool needs_gradient(at::TensorList inputs) {
  return at::GradMode::is_enabled() && std::ranges::any_of(inputs, &Tensor::requires_grad);
}

Tensors attach(Tensors outputs, at::TensorList inputs, Backward backward) {
  auto closure = c10::make_intrusive<Closure>();
  closure->outputs = std::move(outputs);
  closure->backward = std::move(backward);
  return Fused::apply(inputs, closure);
}

Tensor checkpoint(const std::function<Tensor(const Tensors&)>& function, const Tensors& inputs) {
  const Tensor output = [&] {
    const at::NoGradGuard no_grad;
    return function(inputs);
  }();
  return differentiable(output, inputs, [=](const Tensor& d_output) {
    const at::AutoGradMode with_grad(true);
    Tensors leaves;
    for (const Tensor& input : inputs) leaves.push_back(input.detach().requires_grad_());
    return torch::autograd::grad({function(leaves)}, leaves, {d_output});
  });
}

}  // namespace dochop::ops
