// What happens to queries and keys on their way to attention. All tensors are [tokens, heads, width].
#pragma once

#include "ops/rowwise.h"

namespace dochop::ops {

struct Rotation {
  Tensor cos, sin;  // [tokens, pairs], float

  static Rotation by(const Tensor& angles) { return {angles.cos().contiguous(), angles.sin().contiguous()}; }
};

using HeadNorm = std::optional<Norm>;  // an RMSNorm

// The norm, then rotary positions: value j turns with value j + pairs, and the rest stay.
Tensor rotate(const Tensor& x, const Rotation& rotation, const HeadNorm& norm = {});

struct KeysAndValues {
  Tensor keys, values;
};

// Returns rotate(q), and writes rotate(fresh.keys) and fresh.values into the rows `slots` (int32) of `cache`.
// It records no gradient.
Tensor remember(const Tensor& q, const KeysAndValues& fresh, const Rotation& rotation, const HeadNorm& q_norm,
                const HeadNorm& k_norm, const KeysAndValues& cache, const Tensor& slots);

}  // namespace dochop::ops
