// Softmax attention, for a prefix tree or a picture.
#pragma once

#include "ops/chains.h"

namespace dochop::ops {

// Key j is seen by the queries in [first[j], end[j]): in a forest laid out depth first, the token itself and its
// descendants. Where `first` is undefined, as for a picture's patches, every query sees every key.
struct Visibility {
  Tensor first = {}, end = {};  // [keys], int32
  Tensor slots = {};            // the rows of a cache that hold the keys; undefined where key j is row j

  mutable std::optional<Chains> chains = {};  // found by the first layer that needs them
};

// A pass of at most this many rows counts as decoding.
constexpr int64_t kMostDecodeRows = 128;

// q is [queries, heads, width]; k and v are [rows, kv_heads, width]. Differentiable where there are no slots.
Tensor attend(const Tensor& q, const Tensor& k, const Tensor& v, const Visibility& visibility);

// Whether decoding has its own GPU kernel. That one takes padding: keys that no query sees, and queries that see no
// key.
bool has_decode_attention(at::Device device, int64_t width);

}  // namespace dochop::ops
