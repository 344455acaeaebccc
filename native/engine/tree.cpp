#include "engine/tree.h"

#include "ops/random.h"

namespace dochop {

Node* Tree::add(const Prompt& prompt) {
  // Keys and values outlive their pass, but recurrent states do not.
  const bool resumable = !model_.spec.decoder.delta;
  Node* node = &root_;
  auto image = prompt.images.begin();
  int32_t cell = 0;
  for (const int32_t& token : prompt.tokens) {
    const bool may_be_computed = resumable && &token != &prompt.tokens.back();
    if (!model_.tower || token != model_.spec.tower->image_token) {
      node = child(node, token, nullptr, 0, may_be_computed);
      continue;
    }
    node = child(node, token, *image, cell, may_be_computed);
    if (++cell == (*image)->token_count()) ++image, cell = 0;
  }
  return node;
}

Node* Tree::extend(Node* parent, int32_t token, bool merge) {
  return merge ? child(parent, token, nullptr, 0, false) : grow(parent, token, nullptr, 0);
}

Node* Tree::child(Node* parent, int32_t token, const std::shared_ptr<Image>& image, int32_t cell,
                  bool may_be_computed) {
  for (Node* node = parent->first_child; node; node = node->next_sibling) {
    if (node->token == token && node->image == image && (may_be_computed || !node->computed)) return node;
  }
  return grow(parent, token, image, cell);
}

Node* Tree::grow(Node* parent, int32_t token, const std::shared_ptr<Image>& image, int32_t cell) {
  if (free_.empty()) free_.push_back(slots()), nodes_.emplace_back();
  Node& node = nodes_[free_.back()];
  node.slot = free_.back();
  free_.pop_back();

  node.parent = parent;
  node.next_sibling = std::exchange(parent->first_child, &node);
  node.token = token, node.image = image, node.cell = cell;
  node.key = subkey(parent->key, token);
  node.before = parent->after;
  if (image && model_.tower->has_2d_positions()) {
    // A picture's tokens share one time, and the text resumes beyond its longer side.
    const auto [rows, columns] = image->extent();
    const int32_t start = cell == 0 ? parent->next_position : parent->position[0];
    node.position = {start, int32_t(start + cell / columns), int32_t(start + cell % columns)};
    node.next_position = start + std::max(rows, columns);
  } else {
    node.position.fill(parent->next_position);
    node.next_position = parent->next_position + 1;
  }
  return &node;
}

void Tree::release(Node* node) {
  --node->holds;
  while (node != &root_ && node->holds == 0 && !node->first_child) {
    Node** link = &node->parent->first_child;
    while (*link != node) link = &(*link)->next_sibling;
    *link = node->next_sibling;
    free_.push_back(node->slot);
    node = std::exchange(*node, {}).parent;
  }
}

}  // namespace dochop
