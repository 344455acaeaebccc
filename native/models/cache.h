// Keys and values of earlier passes, a slot a token.
#pragma once

#include "models/spec.h"
#include "ops/rotary.h"

namespace dochop {

class KeyValueCache {
 public:
  KeyValueCache(const DecoderSpec& spec, at::TensorOptions options)
      : kv_heads_(spec.kv_heads), width_(spec.head_width), options_(options), layers_(spec.count(Mixing::kAttention)) {}

  // [capacity + 1, kv_heads, head_width] each. The extra slot takes what padding writes.
  const ops::KeysAndValues& operator[](int64_t attention_layer) const { return layers_[attention_layer]; }
  int64_t capacity() const { return capacity_; }

  // Moves what is stored, so graphs that were captured before are void.
  void grow(int64_t capacity) {
    for (ops::KeysAndValues& layer : layers_) {
      for (Tensor* rows : {&layer.keys, &layer.values}) {
        // Head by head in memory, which is the order that attention reads.
        const Tensor grown = at::empty({kv_heads_, capacity + 1, width_}, options_).transpose(0, 1);
        if (capacity_ > 0) grown.narrow(0, 0, capacity_).copy_(rows->narrow(0, 0, capacity_));
        *rows = grown;
      }
    }
    capacity_ = capacity;
  }

 private:
  int64_t kv_heads_, width_, capacity_ = 0;
  at::TensorOptions options_;
  std::vector<ops::KeysAndValues> layers_;
};

}  // namespace dochop
