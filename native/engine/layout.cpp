#include "engine/layout.h"

#include "ops/random.h"

namespace dochop {
namespace {

template <class Value>
Tensor per_node(const std::vector<Node*>& nodes, at::Device device, const Value& value) {
  std::vector<decltype(value(*nodes[0]))> values;
  for (const Node* node : nodes) values.push_back(value(*node));
  return to_tensor(values, device);
}

}  // namespace

Layout::Layout(const Model& model, Tree& tree, std::vector<Node*> wanted, const PassOptions& options)
    : options_(options), wanted_(std::move(wanted)) {
  order_rows(tree);
  if (const auto& delta = model.spec.decoder.delta) {
    taps_ = delta->convolution_taps;
    cut_into_segments();
    allocate_states(model);
  }
  for (Node* node : rows_) node->computed = true;
}

bool Layout::has_pictures() const {
  return std::ranges::any_of(rows_, [](const Node* node) { return node->image != nullptr; });
}

Pass Layout::pass(at::Device device) const {
  Pass pass;
  std::vector<int32_t> positions;
  for (const Node* node : rows_) positions.insert(positions.end(), node->position.begin(), node->position.end());
  pass.tokens = per_node(rows_, device, [](const Node& node) { return int64_t{node.token}; });
  pass.positions = to_tensor(positions, device).view({-1, 3});
  pass.wanted = per_node(wanted_, device, [](const Node& node) { return node.row; });
  pass.sights = look(device);

  pass.visibility = {to_tensor(first_, device), to_tensor(end_, device)};
  if (taps_ > 0) pass.recurrence = {segments_, taps_, device};
  if ((pass.cache = options_.cache)) {
    pass.visibility.slots = to_tensor(key_slots_, device);
    pass.slots = per_node(rows_, device, [](const Node& node) { return node.slot; });
  }

  pass.lora = {options_.adapter, options_.dropout};
  if (options_.dropout > 0) {
    pass.lora.token_keys =
        per_node(rows_, device, [&](const Node& node) { return int64_t(subkey(options_.dropout_key, node.key)); });
  }
  pass.checkpointing = options_.checkpointing, pass.stretch = options_.stretch;
  return pass;
}

// Depth first, so that the rows that descend from any node, computed or not, are one interval.
void Layout::order_rows(Tree& tree) {
  std::vector<size_t> open;  // the keys of the path down to `node`
  Node* node = tree.root().first_child;
  while (node) {
    open.push_back(key_slots_.size());
    key_slots_.push_back(node->slot), first_.push_back(row_count()), end_.push_back(0);
    if (!node->computed) node->row = row_count(), rows_.push_back(node);

    Node* next = node->first_child;
    for (; !next && node != &tree.root(); node = node->parent) {
      end_[open.back()] = row_count();
      const bool unseen = first_[open.back()] == row_count();
      if (unseen) key_slots_.pop_back(), first_.pop_back(), end_.pop_back();
      open.pop_back();
      next = node->next_sibling;
    }
    node = next;
  }
}

// A segment ends wherever a state is needed twice: at a branch, or where the caller keeps it.
void Layout::cut_into_segments() {
  if (options_.cache) {
    for (Node* node : wanted_) node->after = std::make_shared<ops::RecurrentState>();
    for (Node* node : rows_) {
      if (node->kept) node->after = std::make_shared<ops::RecurrentState>();
    }
  }
  std::vector<int64_t> segment_of;
  for (Node* node : rows_) {
    const Node& parent = *node->parent;
    if (parent.computed || parent.after || parent.first_child->next_sibling)
      segments_.push_back({node->row, 0, parent.computed ? -1 : segment_of[parent.row], node->before, nullptr});
    segments_.back().end = node->row + 1;
    segments_.back().after = node->after;
    segment_of.push_back(std::ssize(segments_) - 1);
    node->before.reset();
  }
}

// A memory that nothing else continues from is updated in place. A tail never is: several blocks read each channel.
void Layout::allocate_states(const Model& model) {
  const ops::DeltaSizes& sizes = *model.spec.decoder.delta;
  const int64_t layers = model.spec.decoder.count(Mixing::kDelta);
  for (const ops::Segment& segment : segments_) {
    if (!segment.after) continue;
    segment.after->tail = at::empty({layers, taps_ - 1, sizes.channels()}, model.options);
    segment.after->memory = segment.before.use_count() == 1
                                ? segment.before->memory
                                : at::empty({layers, sizes.value_heads, sizes.key_width, sizes.value_width},
                                            model.options.dtype(at::kFloat));
  }
}

Sights Layout::look(at::Device device) const {
  std::map<Image*, int64_t> offsets;
  std::vector<Tensors> levels;
  std::vector<int64_t> rows, cells;
  int64_t total = 0;
  for (const Node* node : rows_) {
    if (!node->image) continue;
    const auto [entry, is_new] = offsets.emplace(node->image.get(), total);
    if (is_new) {
      const Tensors features = node->image->features(options_.adapter, options_.checkpointing);
      levels.resize(features.size());
      for (size_t level = 0; level < features.size(); ++level) levels[level].push_back(features[level]);
      total += node->image->token_count();
    }
    rows.push_back(node->row), cells.push_back(entry->second + node->cell);
  }
  if (rows.empty()) return {};
  Sights sights{to_tensor(rows, device), {}};
  for (const Tensors& level : levels)
    sights.features.push_back(at::cat(level).index_select(0, to_tensor(cells, device)));
  return sights;
}

}  // namespace dochop
