#include "ops/update.h"

#include "ops/views.h"

namespace dochop::ops {

Tensor advantages(const Tensor& rewards, const std::vector<int64_t>& bounds) {
  const Tensor out = at::zeros_like(rewards);
  const int64_t groups = std::ssize(bounds) - 1;
  if (const Gpu* gpu = gpu_for(Kernel::kAdvantages, rewards.device()); gpu && groups > 0) {
    gpu->kernels.advantages(groups, raw::longs(to_tensor(bounds, rewards.device())), rewards.data_ptr<double>(),
                            out.data_ptr<double>());
    return out;
  }
  for (int64_t i = 0; i < groups; ++i) {
    // Measured from the first reward, equal rewards cancel without rounding.
    const Tensor group = rewards.slice(0, bounds[i], bounds[i + 1]) - rewards[bounds[i]];
    if (group.numel() > 1) out.slice(0, bounds[i], bounds[i + 1]).copy_((group - group.mean()) / (group.std() + 1e-4));
  }
  return out;
}

void adamw(const Tensor& weights, const Tensor& gradient, double clip, const Tensor& moments, const AdamStep& step) {
  const auto& [number, rate, beta1, beta2, epsilon, decay] = step;
  const Gpu* gpu = gpu_for(Kernel::kAdamW, weights.device());
  if (!gpu) {
    if (clip != 1) gradient.mul_(clip);
    return at::_fused_adamw_({weights}, {gradient}, {moments[0]}, {moments[1]}, {},
                             {at::full({}, number, gradient.options())}, rate, beta1, beta2, decay, epsilon,
                             /*amsgrad=*/false, /*maximize=*/false);
  }
  gpu->kernels.adamw({
      .count = weights.numel(),
      .weights = raw::floats(weights),
      .means = raw::floats(moments[0]),
      .squares = raw::floats(moments[1]),
      .gradient = raw::floats(gradient),
      .clip = float(clip),
      .shrink = float(1 - rate * decay),
      .mean_rate = float(1 - beta1),
      .square_rate = float(1 - beta2),
      .step_size = float(rate / (1 - std::pow(beta1, number))),
      .root_scale = float(1 / std::sqrt(1 - std::pow(beta2, number))),
      .epsilon = float(epsilon),
  });
}

}  // namespace dochop::ops
