// What one pass through the decoder is given. Its rows are a forest's tokens in depth-first order; only the layers
// that mix tokens need to know that.
#pragma once

#include "models/cache.h"
#include "models/linear.h"
#include "ops/attention.h"
#include "ops/delta_net.h"

namespace dochop {

// Picture features for some of a pass's rows. features[0] replaces their embeddings, and features[i + 1] is added
// to them after layer i (Qwen3-VL's DeepStack).
struct Sights {
  Tensor rows;
  Tensors features;
};

struct Pass {
  Tensor tokens;     // [rows], int64
  Tensor positions;  // [rows, 3], int32: time, row and column
  Tensor wanted;     // the rows whose final hidden states are the result, int64
  Sights sights;

  ops::Visibility visibility;
  ops::Recurrence recurrence;
  const KeyValueCache* cache = nullptr;  // null in training, where a pass holds whole sequences
  Tensor slots;                          // [rows], int32: where each key and value goes

  Lora lora;
  bool checkpointing = false;  // the backward pass recomputes each layer
  int64_t stretch = 1;  // and, above 1, keeps only one input for this many layers, at the cost of another forward pass

  ops::Rotation rotation;  // which the decoder finds from `positions`
};

}  // namespace dochop
