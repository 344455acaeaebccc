// A LoRA adapter: float weights in one flat tensor, and copies of them laid out for the linear layers.
#pragma once

#include "models/weights.h"
#include "ops/matmul.h"

namespace dochop {

class Adapter {
 public:
  // Adds `scale` · B·A to one module. The flat tensors hold each target's A [rank, inputs], then its B [outputs, rank].
  struct Target {
    std::string module;
    int64_t rank;
    float scale;
  };

  // The update to one Linear, whose modules share their input: every A stacked, and every B on a diagonal.
  class Update {
   public:
    ops::Matrix down, up;

    // From the gradients of `down` and of `up` transposed.
    void add_gradient(const Tensor& d_down, const Tensor& d_up_transposed) const;

   private:
    friend Adapter;
    struct Part {
      int64_t offset, first_rank, rank, first_output, outputs, inputs;
      float scale;

      Tensor a(const Tensor& flat) const { return flat.narrow(0, offset, rank * inputs).view({rank, inputs}); }
      Tensor b(const Tensor& flat) const {
        return flat.narrow(0, offset + rank * inputs, outputs * rank).view({outputs, rank});
      }
    };
    const Adapter* owner_ = nullptr;
    std::vector<Part> parts_;
    int64_t rank_ = 0, outputs_ = 0;
  };

  // Starts as PEFT does, with no effect: A uniform within ±1/√inputs, and B zero.
  Adapter(const std::vector<std::vector<Module>>& linears, const std::vector<Target>& targets,
          at::TensorOptions options, uint64_t seed);
  Adapter(const Adapter&) = delete;

  // Null where the Linear is not adapted.
  const Update* update(size_t linear) const { return updates_[linear].parts_.empty() ? nullptr : &updates_[linear]; }
  bool adapts_tower() const { return adapts_tower_; }

  // scale · B·A for one target.
  Tensor difference(const std::string& module) const;

  // Call after changing `weights`.
  void refresh();

  Tensor weights;
  Tensor gradient;  // undefined until a backward pass

 private:
  std::vector<Update> updates_;
  std::map<std::string, Update::Part> parts_;
  at::ScalarType dtype_;
  bool adapts_tower_ = false;
};

}  // namespace dochop
