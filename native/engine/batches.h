// Which samples share a pass, so that as little as possible is computed twice.
#pragma once

#include "engine/tree.h"

namespace dochop {

struct Sample {
  const Prompt* prompt;
  const Reply* reply;
};

using Indices = std::vector<size_t>;

// Adds a sample, and returns the node that predicts each of its reply's tokens (or the prompt's last).
std::vector<Node*> add_sample(Tree& tree, const Sample& sample);

// Whole branches of the samples' prefix tree, as many as fit in `limit` rows. A branch that is too large is split at
// its first fork, and its stem is then computed for each part. A part may always add half the limit to the stem that
// all its samples share, and may be as large as its longest sample, so a conversation's earlier turns come free with
// its last.
std::vector<Indices> plan_micro_batches(const Model& model, const std::vector<Sample>& samples, int64_t limit);

}  // namespace dochop
