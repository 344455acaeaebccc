#include "engine/scheduler.h"

#include "ops/random.h"

namespace dochop {
namespace {

constexpr int64_t kEnoughSequences = 64;     // more join only to keep a page together
constexpr int64_t kPromptRowsPerPass = 512;  // more pages wait for the next pass
constexpr int64_t kLongestDraft = 16;
constexpr int64_t kMostPassesAhead = 8;
constexpr float kForbidden = -1e9f;      // a logit; it is finite, so that a softmax may start anywhere
constexpr double kCostOfWaiting = 0.05;  // for the host to read a GPU's tokens, as a share of a pass

// Arithmetic rate over memory bandwidth, in rows. A constant, because a measured one would make batches depend on
// timing.
double balance(at::Device device) { return device.is_cpu() ? 20 : 128; }

}  // namespace

Tokens Generation::Request::allowed_after(const Tokens& written) const {
  Tokens allowed;
  for (const Tokens& opening : openings) {
    const auto next = std::ranges::mismatch(opening, written);
    if (next.in1 == opening.end()) return {};
    if (next.in2 == written.end() && std::ranges::count(allowed, *next.in1) == 0) allowed.push_back(*next.in1);
  }
  return allowed;
}

Scheduler::Scheduler(std::shared_ptr<const Model> model, std::shared_ptr<const Adapter> adapter)
    : model_(std::move(model)),
      adapter_(std::move(adapter)),
      tree_(std::make_unique<Tree>(*model_)),
      cache_(model_->spec.decoder, model_->options),
      replay_(*model_) {}

void Scheduler::add(Generation generation) {
  require(generation.max_tokens > 0, "at least one token must be asked for");
  for (const Generation::Request& request : generation.requests) {
    require(!request.completions.empty(), "at least one sample must be asked for");
    check_prompt(*model_, request.prompt);
    for (const Tokens& hint : request.hints) check_tokens(*model_, hint);
    for (const Tokens& opening : request.openings) check_tokens(*model_, opening);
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
      const int64_t most = calls_.front().limits.sequences, room = same_page ? most : std::min(most, kEnoughSequences);
      if (!sequences_.empty() && std::ssize(sequences_) + std::ssize(request.completions) > room) return;
      if (!same_page && new_rows_ >= kPromptRowsPerPass) return;

      Node* node = tree_->add(request.prompt);
      if (request.keep > 0) tree_->keep(node, std::ssize(request.prompt.tokens) - request.keep);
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
  const std::vector<size_t> lengths = propose_drafts(rows);
  const int64_t passes = passes_ahead(rows, lengths);
  for (size_t i = 0; i < rows.size() && passes == 1; ++i) {
    std::vector<Node*>& nodes = rows[i].nodes;
    for (size_t j = 0; j < lengths[i]; ++j)
      nodes.push_back(Tree::hold(tree_->extend(nodes.back(), rows[i].draft[j].token)));
  }

  const ops::Draws draws = passes == 1 ? compute(rows, 0) : run_ahead(rows, passes);
  const std::vector<int64_t> tokens = to_vector<int64_t>(draws.tokens);
  const std::vector<float> logprobs = to_vector<float>(draws.logprobs);
  size_t draw = 0;
  for (const Row& row : rows) {
    for (Sequence* sequence : row.sequences) {
      const size_t known = sequence->completion->tokens.size();
      advance(*sequence, row, &tokens[draw], &logprobs[draw]);
      if (sequence->call->watch) sequence->report(known);
      draw += row.nodes.size();
    }
  }
  for (const Row& row : rows) {
    for (Node* node : row.nodes) node->after.reset(), tree_->release(node);
  }
}

std::vector<Scheduler::Row> Scheduler::gather_rows() {
  std::vector<Row> rows;
  std::map<std::pair<const Generation::Request*, const Node*>, size_t> places;
  for (Sequence& sequence : sequences_) {
    const auto [place, is_new] = places.try_emplace({sequence.request, sequence.node}, rows.size());
    if (is_new) rows.push_back({.sequences = {}, .draft = {}, .nodes = {Tree::hold(sequence.node)}});
    rows[place->second].sequences.push_back(&sequence);
  }
  return rows;
}

// Returns how much of each row's draft is worth checking.
std::vector<size_t> Scheduler::propose_drafts(std::vector<Row>& rows) {
  std::vector<Draft> drafts;
  for (Row& row : rows) {
    const auto& [call, request, completion, key, node] = *row.sequences[0];
    std::vector<const Tokens*> sources = {&completion->tokens};
    for (const Tokens& hint : request->hints) sources.push_back(&hint);
    // A few siblings tell as much as all of them.
    for (size_t i = 0; i < std::min<size_t>(request->completions.size(), 8); ++i)
      sources.push_back(&request->completions[i].tokens);
    const int64_t room = std::min(kLongestDraft, call->max_tokens - std::ssize(completion->tokens) - 1);
    const bool is_free = request->allowed_after(completion->tokens).empty();
    row.draft = drafter_.propose(completion->tokens, sources, call->drafting && is_free ? room : 0);
    // What follows a pause is given, not sampled.
    const auto pause = std::ranges::find_if(
        row.draft, [&](const Guess& guess) { return row.sequences[0]->call->pauses_at(guess.token); });
    row.draft.erase(pause, row.draft.end());
    drafts.push_back(row.draft);
  }
  return worthwhile_lengths(drafts, std::ssize(rows) + new_rows_, balance(model_->device()),
                            calls_.front().limits.rows - std::ssize(rows));
}

// A GPU can feed its own tokens back for several passes, unless the host has some use for them.
int64_t Scheduler::passes_ahead(const std::vector<Row>& rows, const std::vector<size_t>& draft_lengths) const {
  if (!replay_.is_available() || new_rows_ > 0 || rows.size() < sequences_.size()) return 1;
  int64_t passes = kMostPassesAhead;
  double drafted = 0;
  for (size_t i = 0; i < rows.size(); ++i) {
    const Sequence& sequence = *rows[i].sequences[0];
    if (!sequence.call->pause_tokens.empty() || !sequence.request->allowed_after(sequence.completion->tokens).empty())
      return 1;
    passes = std::min(passes, sequence.call->max_tokens - std::ssize(sequence.completion->tokens));
    for (size_t j = 0; j < draft_lengths[i]; ++j) drafted += rows[i].draft[j].chance;
  }
  return drafted > kCostOfWaiting * rows.size() ? 1 : passes;
}

// A pass's shape does not depend on its tokens, so the host lays each out while the GPU computes those before.
ops::Draws Scheduler::run_ahead(std::vector<Row>& rows, int64_t passes) {
  std::vector<ops::Draws> draws = {compute(rows, 0)};
  for (int64_t pass = 1; pass < passes; ++pass) {
    for (Row& row : rows) {
      row.nodes.push_back(Tree::hold(tree_->extend(row.nodes.back(), 0, /*merge=*/false)));
      row.runs_ahead = true, row.draft.clear();
    }
    for (Row& row : rows) row.nodes[pass - 1]->after.reset();
    draws.push_back(compute(rows, pass, draws.back().tokens));
  }
  const ops::Draws joined = ops::Draws::join(draws);
  return {joined.tokens.view({passes, -1}).t(), joined.logprobs.view({passes, -1}).t()};
}

// One pass, over each row's nodes from number `from`. Their `tokens` are given where only the device knows them.
ops::Draws Scheduler::compute(const std::vector<Row>& rows, size_t from, const Tensor& tokens) {
  if (tree_->slots() > cache_.capacity()) {
    replay_.forget();
    const int64_t planned = calls_.front().limits.cache_tokens;
    cache_.grow(tree_->slots() <= planned ? planned : tree_->slots() * 3 / 2);
  }
  std::vector<Node*> wanted;
  for (const Row& row : rows) wanted.insert(wanted.end(), row.nodes.begin() + from, row.nodes.end());
  const Layout layout(*model_, *tree_, wanted, {.adapter = adapter_.get(), .cache = &cache_});
  const Tensor logits = replay_.logits(layout, tokens);
  if (from == 0) constrain(rows, logits);
  return sample(rows, from, logits);
}

// A row that is still within its opening has no draft, and so only one node.
void Scheduler::constrain(const std::vector<Row>& rows, const Tensor& logits) const {
  int64_t first = 0;
  for (const Row& row : rows) {
    const Sequence& sequence = *row.sequences[0];
    const Tokens allowed = sequence.request->allowed_after(sequence.completion->tokens);
    if (!allowed.empty()) {
      const Tensor own = logits[first], ids = to_tensor(allowed, logits.device()).to(at::kLong);
      const Tensor kept = own.index_select(0, ids);
      own.fill_(kForbidden).index_copy_(0, ids, kept);
    }
    first += std::ssize(row.nodes);
  }
}

// Draws every sequence's token at every node of its row at once; advance() keeps those that the draft reaches.
ops::Draws Scheduler::sample(const std::vector<Row>& rows, size_t from, const Tensor& logits) const {
  std::vector<ops::Draws> draws;
  int64_t first = 0;
  // Each call has its own distribution, and its rows are consecutive.
  for (auto row = rows.begin(); row != rows.end();) {
    const Call* call = row->sequences[0]->call;
    std::vector<int64_t> logit_rows, keys;
    int64_t count = 0;
    for (; row != rows.end() && row->sequences[0]->call == call; count += (row++)->nodes.size() - from) {
      for (const Sequence* sequence : row->sequences) {
        for (size_t i = from; i < row->nodes.size(); ++i) {
          logit_rows.push_back(count + i - from);
          keys.push_back(subkey(sequence->key, sequence->completion->tokens.size() + i));
        }
      }
    }
    draws.push_back(ops::sample(logits.narrow(0, first, count), to_tensor(logit_rows, logits.device()),
                                to_tensor(keys, logits.device()), call->distribution));
    first += count;
  }
  return ops::Draws::join(draws);
}

bool Scheduler::Call::append(Completion& completion, int32_t token) const {
  completion.tokens.push_back(token);
  completion.stopped = std::ranges::count(stop_tokens, token) > 0;
  return !completion.stopped && std::ssize(completion.tokens) < max_tokens;
}

void Scheduler::Sequence::report(size_t from) const {
  const Tokens& tokens = completion->tokens;
  call->watch(request - call->requests.data(), completion - request->completions.data(), from,
              {tokens.begin() + from, tokens.end()});
}

void Scheduler::advance(Sequence& sequence, const Row& row, const int64_t* tokens, const float* logprobs) {
  tree_->release(std::exchange(sequence.node, nullptr));
  for (size_t i = 0;; ++i) {
    require<Error>(std::isfinite(logprobs[i]), "the model's output is not finite");
    sequence.completion->logprobs.push_back(logprobs[i]);
    const bool as_drafted = i < row.draft.size() && row.draft[i].token == tokens[i];
    if (i < row.draft.size() && &sequence == row.sequences[0]) drafter_.learn(row.draft[i], as_drafted);
    if (!sequence.call->append(*sequence.completion, tokens[i])) return;
    if (!(as_drafted || row.runs_ahead) || i + 1 == row.nodes.size()) return move_on(sequence, row.nodes[i], tokens[i]);
    row.nodes[i + 1]->token = tokens[i];
  }
}

// Gives the sequence its node for the next pass, unless the tokens that a pause or its opening appends finish it.
void Scheduler::move_on(Sequence& sequence, Node* from, int32_t token) {
  const Call& call = *sequence.call;
  Completion& completion = *sequence.completion;
  Tokens given = call.pauses_at(token) ? call.resume(completion.tokens) : Tokens();
  check_tokens(*model_, given);
  const auto give = [&](int32_t next) {
    completion.given.push_back(std::ssize(completion.tokens));
    return call.append(completion, next);
  };
  if (!std::ranges::all_of(given, give)) return;
  for (Tokens only; (only = sequence.request->allowed_after(completion.tokens)).size() == 1; given.push_back(only[0])) {
    if (!give(only[0])) return;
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
