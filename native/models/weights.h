// Hands a checkpoint's tensors to the modules that ask for them, strictly: each must be there, with the right shape,
// and none may be left over.
#pragma once

#include <map>

#include "ops/tensor.h"

namespace dochop {

struct StoredTensor {
  std::string name, file;
  int64_t offset;
  at::ScalarType dtype;
  std::vector<int64_t> shape;

  // Memory-mapped, for as long as the tensor lives.
  Tensor map() const;
};

// A linear layer of the checkpoint, which an adapter may change.
struct Module {
  std::string name;
  int64_t outputs, inputs;
  bool in_tower;
};

class Weights {
 public:
  Weights(const std::vector<StoredTensor>& tensors, at::TensorOptions options);

  // Seeded random values for whatever is asked, for tests and benchmarks.
  static Weights random(at::TensorOptions options);

  // On the device, as float or bfloat16. It may still lie in the file: copy what you keep.
  Tensor take(const std::string& name, at::IntArrayRef shape);
  // A float copy, for norms, biases and other small tensors.
  Tensor take_floats(const std::string& name, at::IntArrayRef shape);
  void require_all_taken() const;

  at::ScalarType dtype() const { return options_.dtype().toScalarType(); }
  at::Device device() const { return options_.device(); }

  // Each Linear lists its modules here, and is known to adapters by its place in the list.
  std::vector<std::vector<Module>> linears;
  bool in_tower = false;  // of the modules being loaded

 private:
  std::map<std::string, StoredTensor> untaken_;
  at::TensorOptions options_;
  std::optional<at::Generator> generator_;
};

}  // namespace dochop
