// What one pass through the decoder is given. Its rows are a forest's tokens in depth-first order; only the layers
// that mix tokens need to know that.
#pragma once

#include <memory>

#include "models/linear.h"
#include "ops/attention.h"

namespace dochop {

// Keys and values of earlier passes, a slot a token. Each attention layer grows its own entry as needed.
struct KeyValueCache {
  struct Entry {
    Tensor keys, values;  // [slots, kv_heads, head_width]
  };
  std::map<int64_t, Entry> layers;
  int64_t slots = 0;  // one more than the highest in use
};

// What a Gated DeltaNet layer knows after a token, for each such layer.
struct RecurrentState {
  struct Entry {
    Tensor memory;  // [value_heads, key_width, value_width]
    Tensor tail;    // the convolution's latest inputs, oldest first: [taps - 1, channels]
  };
  std::map<int64_t, Entry> layers;
};

// The rows [begin, end), each the parent of the next.
struct Segment {
  int64_t begin, end;
  int64_t parent;                                // the segment that ends with begin's parent, or -1
  std::shared_ptr<const RecurrentState> before;  // where that parent was computed in an earlier pass
  std::shared_ptr<RecurrentState> after;         // filled in, if not null
};

struct Pass {
  Lora lora;
  ops::Rotation rotation;
  ops::Visibility visibility;

  KeyValueCache* cache = nullptr;  // null in training, where a pass holds whole sequences
  Tensor slots;                    // where each row's key and value go

  std::vector<Segment> segments;
  // [rows, taps]: each row's latest ancestors and itself. It indexes the rows followed by the tails of the segments
  // that have a `before`; -1 lies before the start of the text.
  Tensor history;
};

}  // namespace dochop
