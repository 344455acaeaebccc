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
  require<Error>(std::isfinite(norm), "the gradient is not finite: try a lower learning rate");
  const double clip = norm > settings.max_gradient_norm ? settings.max_gradient_norm / (norm + 1e-6) : 1;
  ops::adamw(adapter.weights, gradient, clip, moments(adapter), settings);
  adapter.refresh();
  return norm;
}

}  // namespace dochop
