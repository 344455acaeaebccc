#include "engine/tree.h"

#include <algorithm>

#include "ops/random.h"

namespace dochop {
namespace {

constexpr size_t kMostKept = 32;
constexpr int64_t kMostTokensWithKept = 32768;

// Follows a prompt from `node`, a token at a time, until `step` finds no next node.
template <class Step>
Node* follow(const Model& model, const Prompt& prompt, Node* node, const Step& step) {
  auto image = prompt.images.begin();
  int32_t cell = 0;
  for (int64_t i = 0; node && i < std::ssize(prompt.tokens); ++i) {
    const bool in_picture = model.tower && prompt.tokens[i] == model.spec.tower->image_token;
    node = step(node, i, in_picture ? *image : nullptr, cell);
    if (in_picture && ++cell == (*image)->token_count()) ++image, cell = 0;
  }
  return node;
}

Node* find_child(Node* parent, int32_t token, const std::shared_ptr<Image>& image, bool may_be_computed) {
  Node* node = parent->first_child;
  while (node && !(node->token == token && node->image == image && (may_be_computed || !node->computed)))
    node = node->next_sibling;
  return node;
}

}  // namespace

Node* Tree::add(const Prompt& prompt) {
  const int64_t resumable = resumable_length(prompt);
  return follow(model_, prompt, &root_, [&](Node* node, int64_t i, const std::shared_ptr<Image>& image, int32_t cell) {
    return child(node, prompt.tokens[i], image, cell, i < resumable);
  });
}

// Keys and values outlive their pass, but a recurrent state does so only at a kept node.
int64_t Tree::resumable_length(const Prompt& prompt) {
  const int64_t most = std::ssize(prompt.tokens) - 1;
  if (!model_.spec.decoder.delta) return most;
  int64_t length = 0;
  follow(model_, prompt, &root_, [&](Node* parent, int64_t i, const std::shared_ptr<Image>& image, int32_t) {
    Node* node = i < most ? find_child(parent, prompt.tokens[i], image, true) : nullptr;
    if (node && node->kept && node->after) length = i + 1;
    return node;
  });
  return length;
}

void Tree::keep(Node* node, int64_t back) {
  for (int64_t i = 0; i < std::max<int64_t>(back, 1) && node != &root_; ++i) node = node->parent;
  if (node == &root_) return;
  if (std::erase(kept_, node) == 0) hold(node)->kept = true;
  kept_.push_back(node);
  while (kept_.size() > kMostKept || (kept_.size() > 1 && size() > kMostTokensWithKept)) {
    Node* oldest = kept_.front();
    kept_.pop_front();
    oldest->kept = false, oldest->after.reset();
    release(oldest);
  }
}

Node* Tree::extend(Node* parent, int32_t token, bool merge) {
  return merge ? child(parent, token, nullptr, 0, false) : grow(parent, token, nullptr, 0);
}

Node* Tree::child(Node* parent, int32_t token, const std::shared_ptr<Image>& image, int32_t cell,
                  bool may_be_computed) {
  Node* found = find_child(parent, token, image, may_be_computed);
  return found ? found : grow(parent, token, image, cell);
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
