#include "engine/scheduler.h"

#include "engine/forward.h"
#include "ops/random.h"

namespace dochop {
namespace {

constexpr size_t kMostSequences = 64;
constexpr int64_t kPromptRowsPerPass = 512;  // more pages wait for the next pass
constexpr int64_t kLongestDraft = 16;

// Arithmetic rate over memory bandwidth, in rows. A constant, because a measured one would make batches depend on
// timing.
double balance(at::Device device) { return device.is_cpu() ? 20 : 128; }

}  // namespace

Scheduler::Scheduler(std::shared_ptr<const Model> model, std::shared_ptr<const Adapter> adapter)
    : model_(std::move(model)), adapter_(std::move(adapter)), tree_(std::make_unique<Tree>(*model_)) {}

void Scheduler::add(Generation generation) {
  require(generation.max_tokens > 0, "at least one token must be asked for");
  for (const Generation::Request& request : generation.requests) {
    require(!request.completions.empty(), "at least one sample must be asked for");
    check_prompt(*model_, request.prompt);
    for (const Tokens& hint : request.hints) check_tokens(*model_, hint);
  }
  calls_.push_back({std::move(generation)});
}

void Scheduler::step() {
  const at::NoGradGuard no_grad;
  // A pass is cut short only if nobody else is waiting on it.
  const AbortScope abortable(calls_.size() == 1 ? calls_.front().aborted : nullptr);
  try {
    admit();
    if (!sequences_.empty()) decode();
  } catch (...) {
    for (Call& call : std::exchange(calls_, {})) call.done(call, std::current_exception());
    sequences_.clear();
    tree_ = std::make_unique<Tree>(*model_);
  }
  retire();
}

void Scheduler::admit() {
  const int64_t size = tree_->size();
  const Image* page = nullptr;
  new_rows_ = 0;
  for (Call& call : calls_) {
    for (; call.admitted < call.requests.size() && !*call.aborted; ++call.admitted) {
      Generation::Request& request = call.requests[call.admitted];
      // A page's prompts go in together if they can at all, so that the page is computed once.
      const bool same_page = page && request.prompt.page() == page;
      const size_t room = same_page ? 2 * kMostSequences : kMostSequences;
      if (!sequences_.empty() && sequences_.size() + request.completions.size() > room) return;
      if (!same_page && new_rows_ >= kPromptRowsPerPass) return;

      Node* node = tree_->add(request.prompt);
      for (size_t i = 0; i < request.completions.size(); ++i, ++call.running) {
        sequences_.push_back({&call, &request, &request.completions[i], subkey(request.key, i), Tree::hold(node)});
      }
      page = request.prompt.page();
      new_rows_ = tree_->size() - size;
    }
  }
}

void Scheduler::decode() {
  std::vector<Row> rows = gather_rows();
  add_drafts(rows, new_rows_);
  std::vector<Node*> wanted;
  for (const Row& row : rows) wanted.insert(wanted.end(), row.nodes.begin(), row.nodes.end());
  for (Node* node : wanted) Tree::hold(node);

  const Forward forward(*model_, *tree_, wanted, {.adapter = adapter_.get(), .cache = &cache_});
  const Tensor logits = model_->decoder.logits(forward.hidden());
  // Each call has its own distribution, and its rows are consecutive.
  int64_t first = 0;
  for (auto begin = rows.begin(), end = begin; begin != rows.end(); begin = end) {
    Call& call = *begin->sequences[0]->call;
    int64_t count = 0;
    for (; end != rows.end() && end->sequences[0]->call == &call; ++end) count += std::ssize(end->nodes);
    sample(call, {begin, end}, logits.narrow(0, first, count));
    first += count;
  }

  for (Node* node : wanted) node->after.reset(), tree_->release(node);
}

std::vector<Scheduler::Row> Scheduler::gather_rows() {
  std::vector<Row> rows;
  std::map<std::pair<const Generation::Request*, const Node*>, size_t> places;
  for (Sequence& sequence : sequences_) {
    const auto [place, is_new] = places.try_emplace({sequence.request, sequence.node}, rows.size());
    if (is_new) rows.push_back({.sequences = {}, .draft = {}, .nodes = {sequence.node}});
    rows[place->second].sequences.push_back(&sequence);
  }
  return rows;
}

void Scheduler::add_drafts(std::vector<Row>& rows, int64_t other_rows) {
  std::vector<Draft> drafts;
  for (Row& row : rows) {
    const auto& [call, request, completion, key, node] = *row.sequences[0];
    std::vector<const Tokens*> sources = {&completion->tokens};
    for (const Tokens& hint : request->hints) sources.push_back(&hint);
    // A few siblings tell as much as all of them.
    for (size_t i = 0; i < std::min<size_t>(request->completions.size(), 8); ++i)
      sources.push_back(&request->completions[i].tokens);
    const int64_t room = std::min(kLongestDraft, call->max_tokens - std::ssize(completion->tokens) - 1);
    row.draft = drafter_.propose(completion->tokens, sources, call->drafting ? room : 0);
    // What follows a pause is given, not sampled.
    const auto pause = std::ranges::find_if(
        row.draft, [&](const Guess& guess) { return row.sequences[0]->call->pauses_at(guess.token); });
    row.draft.erase(pause, row.draft.end());
    drafts.push_back(row.draft);
  }
  const std::vector<size_t> lengths =
      worthwhile_lengths(drafts, std::ssize(rows) + other_rows, balance(model_->device()));
  for (size_t i = 0; i < rows.size(); ++i) {
    std::vector<Node*>& nodes = rows[i].nodes;
    for (size_t j = 0; j < lengths[i]; ++j) nodes.push_back(tree_->extend(nodes.back(), rows[i].draft[j].token));
  }
}

// Draws every sequence's token at every node of its row at once; advance() keeps those that the draft reaches.
void Scheduler::sample(Call& call, const std::vector<Row>& rows, const Tensor& logits) {
  std::vector<int64_t> logit_rows, keys;
  int64_t first = 0;
  for (const Row& row : rows) {
    for (const Sequence* sequence : row.sequences) {
      for (size_t i = 0; i < row.nodes.size(); ++i) {
        logit_rows.push_back(first + i);
        keys.push_back(subkey(sequence->key, sequence->completion->tokens.size() + i));
      }
    }
    first += std::ssize(row.nodes);
  }
  const ops::Draws draws =
      ops::sample(logits, to_tensor(logit_rows, logits.device()), to_tensor(keys, logits.device()), call.distribution);
  const std::vector<int64_t> tokens = to_vector<int64_t>(draws.tokens);
  const std::vector<float> logprobs = to_vector<float>(draws.logprobs);

  size_t draw = 0;
  for (const Row& row : rows) {
    for (Sequence* sequence : row.sequences) {
      advance(*sequence, row, &tokens[draw], &logprobs[draw]);
      draw += row.nodes.size();
    }
  }
}

bool Scheduler::Call::append(Completion& completion, int32_t token) const {
  completion.tokens.push_back(token);
  completion.stopped = std::ranges::count(stop_tokens, token) > 0;
  return !completion.stopped && std::ssize(completion.tokens) < max_tokens;
}

void Scheduler::advance(Sequence& sequence, const Row& row, const int64_t* tokens, const float* logprobs) {
  tree_->release(std::exchange(sequence.node, nullptr));
  for (size_t i = 0;; ++i) {
    require<Error>(std::isfinite(logprobs[i]), "the model's output is not finite");
    sequence.completion->logprobs.push_back(logprobs[i]);
    const bool as_drafted = i < row.draft.size() && row.draft[i].token == tokens[i];
    if (i < row.draft.size() && &sequence == row.sequences[0]) drafter_.learn(row.draft[i], as_drafted);
    if (!sequence.call->append(*sequence.completion, tokens[i])) return;
    if (!as_drafted || i + 1 == row.nodes.size()) return move_on(sequence, row.nodes[i], tokens[i]);
  }
}

// Gives the sequence its node for the next pass, unless the tokens that a pause appends finish it.
void Scheduler::move_on(Sequence& sequence, Node* from, int32_t token) {
  const Call& call = *sequence.call;
  Completion& completion = *sequence.completion;
  const Tokens given = call.pauses_at(token) ? call.resume(completion.tokens) : Tokens();
  check_tokens(*model_, given);
  for (const int32_t next : given) {
    completion.given.push_back(std::ssize(completion.tokens));
    if (!call.append(completion, next)) return;
  }
  Node* node = tree_->extend(from, token, call.merging);
  for (const int32_t next : given) node = tree_->extend(node, next, call.merging);
  sequence.node = Tree::hold(node);
}

void Scheduler::retire() {
  std::erase_if(sequences_, [&](Sequence& sequence) {
    if (sequence.node && !*sequence.call->aborted) return false;
    if (sequence.node) tree_->release(sequence.node);
    --sequence.call->running;
    return true;
  });
  calls_.remove_if([](Call& call) {
    const bool aborted = *call.aborted;
    if (call.running > 0 || (call.admitted < call.requests.size() && !aborted)) return false;
    call.done(call, aborted ? std::make_exception_ptr(Error("aborted")) : nullptr);
    return true;
  });
}

}  // namespace dochop
