// A Gated DeltaNet layer between its two projections: convolution, gates, the delta rule and a gated norm.
#pragma once

#include <memory>

#include "ops/rowwise.h"

namespace dochop::ops {

struct DeltaSizes {
  int64_t key_heads = 0, value_heads = 0, key_width = 0, value_width = 0, convolution_taps = 0;

  int64_t keys() const { return key_heads * key_width; }
  int64_t values() const { return value_heads * value_width; }
  int64_t channels() const { return 2 * keys() + values(); }
};

// What all such layers know after a token.
struct RecurrentState {
  Tensor memory;  // [layers, value_heads, key_width, value_width], float
  Tensor tail;    // the convolution's latest inputs, oldest first: [layers, taps - 1, channels]
};

// The rows [begin, end), each the parent of the next.
struct Segment {
  int64_t begin, end;
  int64_t parent;                                // the segment that ends with begin's parent, or -1
  std::shared_ptr<const RecurrentState> before;  // where that parent was computed in an earlier pass
  std::shared_ptr<RecurrentState> after;         // written, if not null; its memory may be that of `before`
};

// How a pass's rows follow from one another.
struct Recurrence {
  Recurrence() = default;
  Recurrence(std::vector<Segment> all, int64_t taps, at::Device device);

  std::vector<Segment> segments;
  // [rows, taps]: each row's latest ancestors and itself. It indexes the rows followed by the tails of the segments
  // that have a `before`; -1 lies before the start of the text.
  Tensor history;
  // The same as a cuda::DeltaLink a row, where a pass decodes and does not branch. The step kernel reads nothing else,
  // and takes rows of zeros as padding.
  Tensor links;
};

struct DeltaNet {
  DeltaSizes sizes;
  int64_t layer;                 // among the layers of this kind
  Tensor filter;                 // [taps, channels]
  Tensor decay_rate, step_bias;  // [value_heads]; the rate is negative
  Norm norm;

  // `projected` holds each row's queries, keys and values, its output gate, and a beta and a step for each head.
  Tensor operator()(const Tensor& projected, const Recurrence& recurrence) const;
};

bool has_delta_step(at::Device device, const DeltaSizes& sizes);

}  // namespace dochop::ops
