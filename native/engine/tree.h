// The prefix tree: one node for each distinct token prefix, however many sequences share it.
#pragma once

#include <array>
#include <deque>

#include "engine/prompt.h"

namespace dochop {

struct Node {
  Node *parent = nullptr, *first_child = nullptr, *next_sibling = nullptr;

  int32_t token = 0;
  std::shared_ptr<Image> image;  // whose token number `cell` stands here
  int32_t cell = 0;
  std::array<int32_t, 3> position{};  // time, row and column
  int32_t next_position = 0;
  uint64_t key = 0;  // a hash of the tokens up to here

  int32_t slot = -1;  // in the key-value cache
  int32_t holds = 0;  // a node lives while it is held or has children
  bool computed = false;
  bool kept = false;  // a later prompt may continue from here
  int64_t row = -1;   // in the pass that computes it

  // A recurrent model's state on either side of this token. Each is kept only as long as a pass may need it.
  std::shared_ptr<const ops::RecurrentState> before;
  std::shared_ptr<ops::RecurrentState> after;
};

class Tree {
 public:
  explicit Tree(const Model& model) : model_(model) { root_.computed = true; }
  Tree(const Tree&) = delete;

  // The prompt's last node, which is not yet computed. Earlier ones may be.
  Node* add(const Prompt& prompt);

  // A child that is not yet computed. With `merge`, sequences that take the same token get the same node.
  Node* extend(Node* parent, int32_t token, bool merge = true);

  // Holds the node that stands `back` tokens before `last`, and lets the oldest such nodes go once there are too many.
  void keep(Node* last, int64_t back);
  bool keeps_any() const { return !kept_.empty(); }

  static Node* hold(Node* node) { return ++node->holds, node; }
  void release(Node* node);

  Node& root() { return root_; }
  int64_t size() const { return slots() - std::ssize(free_); }
  int64_t slots() const { return std::ssize(nodes_); }

 private:
  int64_t resumable_length(const Prompt& prompt);
  Node* child(Node* parent, int32_t token, const std::shared_ptr<Image>& image, int32_t cell, bool may_be_computed);
  Node* grow(Node* parent, int32_t token, const std::shared_ptr<Image>& image, int32_t cell);

  const Model& model_;
  Node root_;
  std::deque<Node> nodes_;  // indexed by slot
  std::vector<int32_t> free_;
  std::deque<Node*> kept_;  // oldest first
};

}  // namespace dochop
