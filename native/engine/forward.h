// Computes, in one pass, every node of a tree that is not yet computed.
#pragma once

#include "engine/tree.h"

namespace dochop {

struct ForwardOptions {
  const Adapter* adapter = nullptr;
  KeyValueCache* cache = nullptr;  // given, the tree can grow on from the wanted nodes
  bool checkpointing = false;
  float dropout = 0;
  uint64_t dropout_key = 0;
};

// It must outlive any backward pass through its result.
class Forward {
 public:
  // The `wanted` nodes must not be computed yet, and may repeat.
  Forward(const Model& model, Tree& tree, const std::vector<Node*>& wanted, const ForwardOptions& options);
  Forward(const Forward&) = delete;

  // The final hidden state of each wanted node.
  const Tensor& hidden() const { return hidden_; }
  int64_t row_count() const { return std::ssize(rows_); }

 private:
  void lay_out(Tree& tree);
  void cut_into_segments(int64_t taps);
  Sights look(const ForwardOptions& options) const;

  template <class Value>
  Tensor per_row(const Value& value) const;

  at::Device device_;
  std::vector<Node*> rows_;
  std::vector<uint64_t> dropout_keys_;
  Pass pass_;
  Tensor hidden_;
};

}  // namespace dochop
