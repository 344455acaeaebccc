// Softmax attention, for a prefix tree or a batch of pictures alike.
#pragma once

#include "ops/tensor.h"

namespace dochop::ops {

// Key j is seen by the queries in [first[j], end[j]). In a tree laid out depth first, those are the token itself and
// its descendants; in a picture, all its patches. Every query must see some key.
struct Visibility {
  Tensor first, end;  // [keys], int32
  Tensor slots = {};  // the rows of a cache that hold the keys; undefined where key j is row j
};

// q is [queries, heads, width]; k and v are [rows, kv_heads, width]. Differentiable where there are no slots.
Tensor attend(const Tensor& q, const Tensor& k, const Tensor& v, const Visibility& visibility);

// cache[slots[i]] = rows[i]
void store_rows(const Tensor& cache, const Tensor& slots, const Tensor& rows);

}  // namespace dochop::ops
