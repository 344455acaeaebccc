// A forest as flash attention can take it: chains of queries, each the parent of the next, and for each chain a copy
// of the keys that its last query sees. There is one chain a leaf, and no score is computed twice.
#pragma once

#include "ops/backend.h"

namespace dochop::ops {

struct Visibility;

class Chains {
 public:
  // The keys must be in depth-first order.
  Chains(const Visibility& forest, int64_t queries);

  Tensor attend(const Gpu& gpu, const Tensor& q, const Tensor& k, const Tensor& v) const;

 private:
  Sequences queries_, keys_;
  Tensor rows_;  // of k and v, chain after chain
};

}  // namespace dochop::ops
