#include "models/linear.h"

#include "ops/softmax.h"

namespace dochop {

Linear::Linear(Weights& weights, const std::vector<Part>& parts, int64_t inputs, Bias bias)
    : index_(weights.linears.size()) {
  Tensors matrices, biases;
  std::vector<Module>& modules = weights.linears.emplace_back();
  for (const auto& [module, outputs] : parts) {
    matrices.push_back(weights.take(module + ".weight", {outputs, inputs}));
    if (bias == kBias) biases.push_back(weights.take_floats(module + ".bias", {outputs}));
    modules.push_back({module, outputs, inputs, weights.in_tower});
  }
  weight_ = ops::Matrix(matrices.size() == 1 ? matrices[0] : at::cat(matrices), weights.dtype());
  if (bias == kBias) bias_ = at::cat(biases);
}

Tensor Linear::operator()(const ops::Activation& input, const Lora& lora, const Tensor& residual) const {
  return apply(input, lora, {.residual = residual});
}

Tensor Linear::with_gelu(const ops::Activation& input, const Lora& lora) const {
  return ops::needs_gradient({input.value}) ? at::gelu(apply(input, lora, {}), "tanh")
                                            : apply(input, lora, {.gelu = true});
}

Tensor Linear::apply(const ops::Activation& input, const Lora& lora, ops::Epilogue epilogue) const {
  const Tensor& x = input.value;
  epilogue.bias = bias_;
  if (const auto* update = lora.adapter ? lora.adapter->update(index_) : nullptr) {
    const Tensor seen = lora.dropout > 0 ? x.detach() * dropout_mask(lora) : x;
    epilogue.side_x = ops::matmul(seen, update->down, weight_.dtype());
    epilogue.side = &update->up;
  }
  const bool adds = epilogue.residual.defined();
  const Tensor y = ops::matmul(x, weight_, adds ? at::kFloat : weight_.dtype(), epilogue);
  if (!ops::needs_gradient({x})) return y;
  // The adapter's gradient is a side effect of x's, so a pass that trains must start from a tensor that needs one.
  return ops::differentiable(y, adds ? Tensors{x, epilogue.residual} : Tensors{x},
                             [this, adds, lora, again = input.again, low = epilogue.side_x](const Tensor& d_y) {
                               const Tensor d_x = backward(d_y.to(weight_.dtype()), again, low, lora);
                               return adds ? Tensors{d_x, d_y} : Tensors{d_x};
                             });
}

Tensor Linear::dropout_mask(const Lora& lora) const {
  return ops::dropout_mask(lora.token_keys, index_, weight_.inputs(), lora.dropout);
}

// `low` is x · downᵀ, undefined where there is no update.
Tensor Linear::backward(const Tensor& d_y, const std::function<Tensor()>& input, const Tensor& low,
                        const Lora& lora) const {
  const at::ScalarType dtype = weight_.dtype();
  if (!low.defined()) return ops::matmul(d_y, weight_.transposed(), dtype);

  const Adapter::Update& update = *lora.adapter->update(index_);
  const Tensor mask = lora.dropout > 0 ? dropout_mask(lora) : Tensor();
  const Tensor d_low = ops::matmul(d_y, update.up.transposed(), dtype);
  const auto over_tokens = [&](const Tensor& a, const Tensor& b) {  // aᵀ · b
    return ops::matmul(a.t(), ops::Matrix(b.t(), dtype), at::kFloat);
  };
  update.add_gradient(over_tokens(d_low, mask.defined() ? input() * mask : input()), over_tokens(low, d_y));

  const ops::Matrix down = update.down.transposed();
  if (!mask.defined()) return ops::matmul(d_y, weight_.transposed(), dtype, {.side_x = d_low, .side = &down});
  return ops::matmul(d_y, weight_.transposed(), dtype, {.residual = ops::matmul(d_low, down, at::kFloat) * mask});
}

}  // namespace dochop
