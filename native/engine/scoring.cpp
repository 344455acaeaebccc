#include "engine/scoring.h"

#include <algorithm>

namespace dochop {
namespace {

Scored run(const Model& model, const Adapter* adapter, const std::vector<Sample>& samples,
           const ops::Distribution& distribution, const Batching& batching, const LossTerm& term) {
  const at::AutoGradMode grad_mode(term != nullptr);
  Scored scored{std::vector<Logprobs>(samples.size())};
  for (const Indices& batch : plan_micro_batches(model, samples, batching.rows)) {
    // Samples that take the same token from the same node share one prediction, which sums their gradients.
    Tree tree(model);
    std::map<std::pair<Node*, int32_t>, int64_t> places;
    std::vector<Node*> predictors;
    std::vector<int64_t> targets, picks, lengths;
    for (const size_t i : batch) {
      const auto& [completion, given] = *samples[i].reply;

      const std::vector<Node*> nodes = add_sample(tree, samples[i]);
      const size_t before = picks.size();
      for (size_t t = 0; t < completion.size(); ++t) {
        if (std::ranges::binary_search(given, int64_t(t))) continue;
        const auto [place, is_new] = places.try_emplace({nodes[t], completion[t]}, targets.size());
        if (is_new) predictors.push_back(nodes[t]), targets.push_back(completion[t]);
        picks.push_back(place->second);
      }
      lengths.push_back(picks.size() - before);
      require(lengths.back() > 0, "a completion needs a token to score");
      require(lengths.back() == samples[i].reply->chosen_count(),
              "given positions must ascend, within their completion");
    }

    const PassOptions options{adapter,         nullptr, batching.checkpointing, batching.dropout, batching.dropout_key,
                              batching.stretch};
    Pass pass = Layout(model, tree, predictors, options).pass(model.device());
    const Tensor distinct =
        model.decoder.logprobs(model.decoder(pass), to_tensor(targets, model.device()), distribution);
    const Tensor picked = distinct.index_select(0, to_tensor(picks, model.device()));
    const Tensors logprobs = picked.detach().cpu().split_with_sizes(lengths);
    for (size_t j = 0; j < batch.size(); ++j) scored.logprobs[batch[j]] = to_vector<float>(logprobs[j]);
    if (term) {
      Tensors terms = picked.split_with_sizes(lengths);
      for (size_t j = 0; j < batch.size(); ++j) terms[j] = term(batch[j], terms[j], scored);
      const Tensor loss = at::stack(terms).sum();
      loss.backward();
      scored.loss += loss.item<double>();
    }
    scored.rows += pass.tokens.numel();
  }
  return scored;
}

}  // namespace

Scored score(const Model& model, const Adapter* adapter, const std::vector<Sample>& samples,
             const ops::Distribution& distribution, const Batching& batching) {
  return run(model, adapter, samples, distribution, {.rows = batching.rows}, nullptr);
}

Scored backpropagate(const Model& model, Adapter& adapter, const std::vector<Sample>& samples,
                     const ops::Distribution& distribution, const Batching& batching, const LossTerm& term) {
  adapter.gradient = at::zeros_like(adapter.weights);
  return run(model, &adapter, samples, distribution, batching, term);
}

Tensor embed(const Model& model, const Adapter* adapter, const std::vector<Prompt>& prompts, const Batching& batching) {
  const at::NoGradGuard no_grad;
  const Reply nothing;
  std::vector<Sample> samples;
  for (const Prompt& prompt : prompts) samples.push_back({&prompt, &nothing});
  const Tensor states = at::empty({std::ssize(prompts), model.spec.decoder.width}, model.options.dtype(at::kFloat));
  for (const Indices& batch : plan_micro_batches(model, samples, batching.rows)) {
    Tree tree(model);
    std::vector<Node*> ends;
    for (const size_t i : batch) ends.push_back(tree.add(prompts[i]));
    Pass pass = Layout(model, tree, ends, {.adapter = adapter}).pass(model.device());
    const Tensor hidden = model.decoder(pass);
    for (size_t j = 0; j < batch.size(); ++j) states[batch[j]].copy_(hidden[j]);
  }
  return states / states.norm(2, 1, true);
}

}  // namespace dochop
