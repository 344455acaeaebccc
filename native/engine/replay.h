// Generation's passes. On a GPU, those that only decode are padded to one of a few sizes, and replayed as CUDA graphs.
#pragma once

#include "engine/layout.h"

namespace dochop {

class Replay {
 public:
  explicit Replay(const Model& model) : model_(model) {}

  // Only our own kernels take padding, so the model's mixers must have them.
  bool is_available() const;

  // The logits of the wanted nodes, and perhaps more rows, valid until the next call. If `tokens` is defined, it
  // replaces those nodes' own. All layouts must have the same adapter and cache.
  Tensor logits(const Layout& layout, const Tensor& tokens);

  // Call when the cache moves.
  void forget() { graphs_.clear(); }

 private:
  struct Graph {
    std::shared_ptr<Pass> pass;  // whose tensors stay at the addresses that the graph reads
    ops::Work replay;
  };

  Tensor replay(const Pass& on_host, const Tensor& tokens);

  const Model& model_;
  std::map<int64_t, Graph> graphs_;  // by their number of rows
};

}  // namespace dochop
