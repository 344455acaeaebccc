// Lays out, as the rows of one pass, every node of a tree that is not yet computed. They then count as computed.
#pragma once

#include "engine/tree.h"

namespace dochop {

struct PassOptions {
  const Adapter* adapter = nullptr;
  const KeyValueCache* cache = nullptr;  // given, the tree can grow on from the wanted nodes
  bool checkpointing = false;
  float dropout = 0;
  uint64_t dropout_key = 0;
  int64_t stretch = 1;
};

class Layout {
 public:
  // The `wanted` nodes must not be computed yet, and may repeat.
  Layout(const Model& model, Tree& tree, std::vector<Node*> wanted, const PassOptions& options);

  int64_t row_count() const { return std::ssize(rows_); }
  bool has_pictures() const;

  // With its indices on `device`. This runs the vision tower on pictures that are new to it.
  Pass pass(at::Device device) const;

 private:
  void order_rows(Tree& tree);
  void cut_into_segments();
  void allocate_states(const Model& model);
  Sights look(at::Device device) const;

  PassOptions options_;
  int64_t taps_ = 0;
  std::vector<Node*> wanted_, rows_;
  std::vector<int32_t> key_slots_, first_, end_;  // as in ops::Visibility
  std::vector<ops::Segment> segments_;
};

}  // namespace dochop
