#include "engine/forward.h"

#include "ops/random.h"

namespace dochop {

template <class Value>
Tensor Forward::per_row(const Value& value) const {
  std::vector<decltype(value(*rows_[0]))> values;
  for (const Node* node : rows_) values.push_back(value(*node));
  return to_tensor(values, device_);
}

Forward::Forward(const Model& model, Tree& tree, const std::vector<Node*>& wanted, const ForwardOptions& options)
    : device_(model.device()) {
  pass_.lora = {options.adapter, options.dropout, &dropout_keys_};
  pass_.cache = options.cache;
  lay_out(tree);
  if (options.dropout > 0) {
    for (const Node* node : rows_) dropout_keys_.push_back(subkey(options.dropout_key, node->key));
  }
  if (const auto& delta = model.spec.decoder.delta) {
    if (options.cache) {
      for (Node* node : wanted) node->after = std::make_shared<RecurrentState>();
    }
    cut_into_segments(delta->convolution_taps);
  }

  std::vector<int32_t> positions;
  for (const Node* node : rows_) positions.insert(positions.end(), node->position.begin(), node->position.end());
  pass_.rotation = model.decoder.rotation(to_tensor(positions, device_).view({-1, 3}));

  std::vector<int64_t> wanted_rows;
  for (const Node* node : wanted) wanted_rows.push_back(node->row);
  const Tensor tokens = per_row([](const Node& node) { return int64_t{node.token}; });
  hidden_ = model.decoder(tokens, look(options), pass_, to_tensor(wanted_rows, device_), options.checkpointing);
  for (Node* node : rows_) node->computed = true;
}

// Depth first, so that the rows that descend from any node, computed or not, are one interval.
void Forward::lay_out(Tree& tree) {
  std::vector<int32_t> slots, first, end;
  std::vector<size_t> open;  // the keys of the path down to `node`
  Node* node = tree.root().first_child;
  while (node) {
    open.push_back(slots.size());
    slots.push_back(node->slot), first.push_back(row_count()), end.push_back(0);
    if (!node->computed) node->row = row_count(), rows_.push_back(node);

    Node* next = node->first_child;
    for (; !next && node != &tree.root(); node = node->parent) {
      end[open.back()] = row_count();
      if (first[open.back()] == row_count()) slots.pop_back(), first.pop_back(), end.pop_back();  // no row sees it
      open.pop_back();
      next = node->next_sibling;
    }
    node = next;
  }

  pass_.visibility = {to_tensor(first, device_), to_tensor(end, device_)};
  if (!pass_.cache) return;
  pass_.visibility.slots = to_tensor(slots, device_);
  pass_.slots = per_row([](const Node& row) { return row.slot; });
  pass_.cache->slots = tree.slots();
}

// A segment ends wherever a state is needed twice: at a branch, or where the caller keeps it.
void Forward::cut_into_segments(int64_t taps) {
  std::vector<int64_t> segment_of;
  std::vector<int32_t> history;
  int32_t next_tail_row = row_count();
  for (Node* node : rows_) {
    const Node& parent = *node->parent;
    if (parent.computed || parent.after || parent.first_child->next_sibling) {
      pass_.segments.push_back({node->row, 0, parent.computed ? -1 : segment_of[parent.row], node->before, nullptr});
    }
    pass_.segments.back().end = node->row + 1;
    pass_.segments.back().after = node->after;
    segment_of.push_back(std::ssize(pass_.segments) - 1);

    for (int64_t tap = 1; tap < taps; ++tap) {
      history.push_back(!parent.computed ? history[parent.row * taps + tap] : node->before ? next_tail_row++ : -1);
    }
    history.push_back(node->row);
    node->before.reset();
  }
  pass_.history = to_tensor(history, device_).view({-1, taps});
}

Sights Forward::look(const ForwardOptions& options) const {
  std::map<Image*, int64_t> offsets;
  std::vector<Tensors> levels;
  std::vector<int64_t> rows, cells;
  int64_t total = 0;
  for (const Node* node : rows_) {
    if (!node->image) continue;
    const auto [entry, is_new] = offsets.emplace(node->image.get(), total);
    if (is_new) {
      const Tensors features = node->image->features(options.adapter, options.checkpointing);
      levels.resize(features.size());
      for (size_t level = 0; level < features.size(); ++level) levels[level].push_back(features[level]);
      total += node->image->token_count();
    }
    rows.push_back(node->row), cells.push_back(entry->second + node->cell);
  }
  if (rows.empty()) return {};
  Sights sights{to_tensor(rows, device_), {}};
  for (const Tensors& level : levels)
    sights.features.push_back(at::cat(level).index_select(0, to_tensor(cells, device_)));
  return sights;
}

}  // namespace dochop
