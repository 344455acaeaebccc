// The frozen building blocks of tower, connector and decoder: a linear layer that takes LoRA, and a norm.
#pragma once

#include "models/adapter.h"
#include "ops/rowwise.h"

namespace dochop {

// How one pass adapts the linear layers.
struct Lora {
  const Adapter* adapter = nullptr;
  float dropout = 0;
  Tensor token_keys = {};  // seeds each token's dropout mask
};

class Linear {
 public:
  struct Part {
    std::string module;
    int64_t outputs;
  };
  enum Bias { kNoBias, kBias };

  // Modules that read the same input become one product, with their outputs side by side.
  Linear(Weights& weights, const std::vector<Part>& parts, int64_t inputs, Bias bias = kNoBias);

  // With a `residual`, the result is added to it, and is float.
  Tensor operator()(const ops::Activation& input, const Lora& lora, const Tensor& residual = {}) const;

  // Followed by GELU in its tanh form.
  Tensor with_gelu(const ops::Activation& input, const Lora& lora) const;

 private:
  Tensor apply(const ops::Activation& input, const Lora& lora, ops::Epilogue epilogue) const;
  Tensor dropout_mask(const Lora& lora) const;
  Tensor backward(const Tensor& d_y, const std::function<Tensor()>& input, const Tensor& low, const Lora& lora) const;

  size_t index_;
  ops::Matrix weight_;
  Tensor bias_;
};

inline ops::Norm load_rms_norm(Weights& weights, const std::string& module, int64_t width, float epsilon,
                               float offset) {
  return {weights.take_floats(module + ".weight", {width}) + offset, {}, epsilon, weights.dtype()};
}

inline ops::Norm load_layer_norm(Weights& weights, const std::string& module, int64_t width, float epsilon) {
  return {weights.take_floats(module + ".weight", {width}), weights.take_floats(module + ".bias", {width}), epsilon,
          weights.dtype()};
}

}  // namespace dochop
