#include "engine/batches.h"

#include <algorithm>
#include <span>

namespace dochop {
namespace {

// A sample, in the order in which a walk of the tree meets it.
struct Stop {
  size_t sample;
  int64_t length;
  int64_t shared;  // with the stop before
};

using Stops = std::span<const Stop>;

// Slots are numbered in order of first appearance, so no address decides an order of summation.
std::vector<Stop> walk(const Model& model, const std::vector<Sample>& samples) {
  Tree tree(model);
  std::vector<std::pair<std::vector<int32_t>, size_t>> paths;
  for (size_t i = 0; i < samples.size(); ++i) {
    std::vector<int32_t> slots;
    for (Node* node = add_sample(tree, samples[i]).back(); node->parent; node = node->parent)
      slots.push_back(node->slot);
    paths.emplace_back(std::vector(slots.rbegin(), slots.rend()), i);
  }
  std::ranges::sort(paths);

  std::vector<Stop> stops;
  std::span<const int32_t> before;
  for (const auto& [path, sample] : paths) {
    stops.push_back({sample, std::ssize(path), std::ranges::mismatch(path, before).in1 - path.begin()});
    before = path;
  }
  return stops;
}

int64_t stem_of(Stops stops) {
  int64_t stem = stops.front().length;
  for (const Stop& stop : stops.subspan(1)) stem = std::min(stem, stop.shared);
  return stem;
}

bool fits(Stops stops, int64_t limit) {
  int64_t rows = stops.front().shared, longest = 0;
  for (const Stop& stop : stops) rows += stop.length - stop.shared, longest = std::max(longest, stop.length);
  return rows <= std::max({limit, stem_of(stops) + limit / 2, longest});
}

// The last of `batches` ends where `branch` begins.
void pack(Stops branch, int64_t limit, std::vector<Stops>& batches) {
  const Stops joined(batches.back().data(), branch.data() + branch.size());
  if (fits(joined, limit)) {
    batches.back() = joined;
  } else if (fits(branch, limit)) {
    batches.push_back(branch);
  } else {
    // A stem that is mostly new is not worth computing once more to fill up the last batch.
    const int64_t stem = stem_of(branch);
    if (stem > 2 * branch.front().shared && !batches.back().empty()) batches.push_back(branch.first(0));
    for (auto begin = branch.begin(), end = begin; begin != branch.end(); begin = end) {
      end = std::ranges::find(begin + 1, branch.end(), stem, &Stop::shared);
      pack({begin, end}, limit, batches);
    }
  }
}

}  // namespace

std::vector<Node*> add_sample(Tree& tree, const Sample& sample) {
  std::vector<Node*> nodes = {tree.add(*sample.prompt)};
  const Tokens& tokens = sample.reply->tokens;
  while (nodes.size() < tokens.size()) nodes.push_back(tree.extend(nodes.back(), tokens[nodes.size() - 1]));
  return nodes;
}

std::vector<Indices> plan_micro_batches(const Model& model, const std::vector<Sample>& samples, int64_t limit) {
  for (const Sample& sample : samples) check_prompt(model, *sample.prompt), check_tokens(model, sample.reply->tokens);
  if (samples.empty()) return {};
  const std::vector<Stop> stops = walk(model, samples);
  std::vector packed = {Stops(stops).first(0)};
  pack(stops, limit, packed);
  std::vector<Indices> batches(packed.size());
  for (size_t i = 0; i < packed.size(); ++i) {
    for (const Stop& stop : packed[i]) batches[i].push_back(stop.sample);
  }
  return batches;
}

}  // namespace dochop
