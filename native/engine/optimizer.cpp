#include "engine/optimizer.h"

namespace dochop {

Tensor& AdamW::moments(const Adapter& adapter) {
  if (!moments_.defined()) moments_ = at::zeros({2, adapter.weights.numel()}, adapter.weights.options());
  return moments_;
}

double AdamW::step(Adapter& adapter, const Step& settings) {
  require(adapter.gradient.defined(), "there is no gradient to apply");
  const Tensor gradient = std::exchange(adapter.gradient, {});
  const double norm = gradient.dot(gradient).sqrt().item<double>();
  require<Error>(std::isfinite(norm), "the gradient is not finite");
  if (norm > settings.max_gradient_norm) gradient.mul_(settings.max_gradient_norm / (norm + 1e-6));

  at::_fused_adamw_({adapter.weights}, {gradient}, {moments(adapter)[0]}, {moments(adapter)[1]}, {},
                    {at::full({}, settings.number, gradient.options())}, settings.learning_rate, settings.beta1,
                    settings.beta2, settings.weight_decay, settings.epsilon, /*amsgrad=*/false, /*maximize=*/false);
  adapter.refresh();
  return norm;
}

}  // namespace dochop
