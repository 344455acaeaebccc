// Generation with continuous batching. All running sequences live in one prefix tree, and a step computes its leaves.
#pragma once

#include <algorithm>
#include <exception>
#include <list>

#include "engine/drafter.h"
#include "engine/replay.h"

namespace dochop {

struct Completion : Reply {
  std::vector<float> logprobs;
  bool stopped = false;  // on its last token; else it ran out
};

// One call's worth of prompts. Its owner may set `aborted` from any thread, and reads the rest once `done` is called.
struct Generation {
  struct Request {
    Prompt prompt;
    uint64_t key;                         // sample i's token at position p is drawn with subkey(subkey(key, i), p)
    std::vector<Tokens> hints;            // likely completions, to draft from
    std::vector<Completion> completions;  // as many as there are to sample
    // If there are any, a completion starts with one of them. Tokens that leave it no choice are given, not sampled.
    std::vector<Tokens> openings = {};
    int64_t keep = 0;  // this many of the prompt's tokens stay computed, for later prompts that start with them

    // The tokens that may follow `written`, or none if any may.
    Tokens allowed_after(const Tokens& written) const;
  };

  // What bounds a scheduler's memory. Its oldest call's apply.
  struct Limits {
    int64_t sequences = 128;   // running at once; a request that has more runs alone
    int64_t rows = 128;        // that drafts may fill a pass up to; each has its logits and its recurrent state
    int64_t cache_tokens = 0;  // to allocate at once; the cache still grows if it must
  };

  std::vector<Request> requests;
  Limits limits;
  ops::Distribution distribution;
  Tokens stop_tokens;
  int64_t max_tokens;
  // After one of these tokens a sequence pauses, takes what `resume` returns for its tokens so far, and goes on.
  Tokens pause_tokens;
  std::function<Tokens(const Tokens&)> resume;
  // If set, it is told of a sequence's tokens from number `from` on, after each pass that adds some.
  std::function<void(size_t request, size_t sample, size_t from, const Tokens&)> watch;
  bool drafting = true, merging = true;  // in float, neither changes a token

  AbortFlag aborted = std::make_shared<std::atomic<bool>>();
  std::function<void(Generation&, std::exception_ptr)> done;
};

// Its batches follow from the order of the calls alone, never from timing, so a lone call always rounds the same way.
class Scheduler {
 public:
  Scheduler(std::shared_ptr<const Model> model, std::shared_ptr<const Adapter> adapter);

  // Throws if the generation is malformed; otherwise `done` is called during some later step.
  void add(Generation generation);

  bool idle() const { return calls_.empty(); }
  bool keeps_prompts() const { return tree_->keeps_any(); }
  void step();

 private:
  struct Call : Generation {
    size_t admitted = 0;  // requests
    int64_t running = 0;  // sequences

    bool pauses_at(int32_t token) const { return std::ranges::count(pause_tokens, token) > 0; }
    // False once the completion is finished.
    bool append(Completion& completion, int32_t token) const;
  };

  struct Sequence {
    Call* call;
    Generation::Request* request;
    Completion* completion;
    uint64_t key;
    Node* node;  // its latest token, not yet computed; null once it has finished

    void report(size_t from) const;
  };

  // The sequences of one request that stand on the same node.
  struct Row {
    std::vector<Sequence*> sequences;
    Draft draft;
    std::vector<Node*> nodes;  // that node, then as much of the draft as this step checks
    bool runs_ahead = false;   // the later nodes are no draft, but whatever its one sequence draws
  };

  void admit();
  void decode();
  std::vector<Row> gather_rows();
  std::vector<size_t> propose_drafts(std::vector<Row>& rows);
  int64_t passes_ahead(const std::vector<Row>& rows, const std::vector<size_t>& draft_lengths) const;
  ops::Draws run_ahead(std::vector<Row>& rows, int64_t passes);
  ops::Draws compute(const std::vector<Row>& rows, size_t from, const Tensor& tokens = {});
  ops::Draws sample(const std::vector<Row>& rows, size_t from, const Tensor& logits) const;
  void constrain(const std::vector<Row>& rows, const Tensor& logits) const;
  void advance(Sequence& sequence, const Row& row, const int64_t* tokens, const float* logprobs);
  void move_on(Sequence& sequence, Node* from, int32_t token);
  void retire();

  std::shared_ptr<const Model> model_;
  std::shared_ptr<const Adapter> adapter_;
  std::unique_ptr<Tree> tree_;
  KeyValueCache cache_;
  Replay replay_;
  Drafter drafter_;
  std::list<Call> calls_;
  std::vector<Sequence> sequences_;
  int64_t new_rows_ = 0;  // that admit() added for the coming pass
};

}  // namespace dochop
