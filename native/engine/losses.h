// The training objectives: small functions from per-token log-probabilities to a loss.
#pragma once

#include "engine/scoring.h"

namespace dochop {

struct Rollout : Reply {
  double reward = 0;
  bool truncated = false;
  Logprobs old = {};        // under the policy that sampled it; empty while that is still the current one
  Logprobs reference = {};  // needed with a KL term
};

struct Group {
  Prompt prompt;
  std::vector<Rollout> rollouts;
};

std::vector<Sample> samples_of(const std::vector<Group>& groups);

// The mean negative log-probability of every chosen token.
Scored sft(const Model& model, Adapter& adapter, const std::vector<Group>& groups, const Batching& batching);

struct GrpoSettings {
  // What the token losses are divided by: each completion's own length and then their number (TRL's "grpo"),
  // all their tokens ("dapo"), or their number times max_tokens ("dr_grpo").
  enum class Denominator { kSequence, kTokens, kBudget };

  Denominator denominator;
  int64_t max_tokens;
  double kl_weight, clip_low, clip_high;
  bool mask_truncated;
};

// Rollouts that could add nothing to the gradient are not computed, and get no log-probabilities.
Scored grpo(const Model& model, Adapter& adapter, const std::vector<Group>& groups,
            const ops::Distribution& distribution, const Batching& batching, const GrpoSettings& settings);

// A preference between two conversations. Each side is the turns that the model wrote, as places among all rollouts.
struct Pair {
  Indices chosen, rejected;
  double reference;  // the reference policy's log-probability of the chosen side, less that of the rejected
};

// The mean of -log σ(β · (the same difference under the adapter, less the reference's)).
Scored dpo(const Model& model, Adapter& adapter, const std::vector<Group>& groups, const Batching& batching,
           const std::vector<Pair>& pairs, double beta);

}  // namespace dochop
