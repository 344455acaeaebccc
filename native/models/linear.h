// The frozen building blocks of tower, connector and decoder: a linear layer that takes LoRA, and a norm.
#pragma once

#include <functional>

#include "models/adapter.h"
#include "ops/rowwise.h"

namespace dochop {

// How one pass adapts the linear layers.
struct Lora {
  const Adapter* adapter = nullptr;
  float dropout = 0;
  const std::vector<uint64_t>* token_keys = nullptr;  // seeds each token's dropout mask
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

  // The input comes as a function. The backward pass calls it again, so that cheap activations (a norm's, a gate's)
  // are never kept. With a `residual`, the result is added to it, and is float.
  using Input = std::function<Tensor()>;
  Tensor operator()(const Input& input, const Lora& lora, const Tensor& residual = {}) const;

  // Followed by GELU in its tanh form.
  Tensor with_gelu(const Input& input, const Lora& lora) const;

 private:
  Tensor apply(const Tensor& x, const Input& input, const Lora& lora, ops::Epilogue epilogue) const;
  Tensor dropout_mask(const Lora& lora, at::Device device) const;
  Tensor backward(const Tensor& d_y, const Input& input, const Tensor& low, const Lora& lora) const;

  size_t index_;
  ops::Matrix weight_;
  Tensor bias_;
};

class Norm {
 public:
  static Norm rms(Weights& weights, const std::string& module, int64_t width, float epsilon, float offset) {
    return {weights.take_floats(module + ".weight", {width}) + offset, {}, epsilon, weights.dtype()};
  }

  static Norm layer(Weights& weights, const std::string& module, int64_t width, float epsilon) {
    return {weights.take_floats(module + ".weight", {width}), weights.take_floats(module + ".bias", {width}), epsilon,
            weights.dtype()};
  }

  Tensor operator()(const Tensor& x) const { return ops::norm(x, weight_, bias_, epsilon_, dtype_); }

  // As a Linear's input. Training keeps `x` for the backward pass, and the weights' precision is enough for that.
  Linear::Input of(const Tensor& x) const {
    return [this, x = x.requires_grad() ? x.to(dtype_) : x] { return (*this)(x); };
  }

 private:
  Norm(Tensor weight, Tensor bias, float epsilon, at::ScalarType dtype)
      : weight_(std::move(weight)), bias_(std::move(bias)), epsilon_(epsilon), dtype_(dtype) {}

  Tensor weight_, bias_;
  float epsilon_;
  at::ScalarType dtype_;
};

// A Linear's input that is kept as it is.
inline Linear::Input kept(const Tensor& x) {
  return [x] { return x; };
}

}  // namespace dochop
