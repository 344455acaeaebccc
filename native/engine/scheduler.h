// Generation with continuous batching. All running sequences live in one prefix tree, and a step computes its leaves.
#pragma once

#include <algorithm>
#include <exception>
#include <list>

#include "engine/drafter.h"
#include "engine/tree.h"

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
  };

  std::vector<Request> requests;
  ops::Distribution distribution;
  Tokens stop_tokens;
  int64_t max_tokens;
  // After one of these tokens a sequence pauses, takes what `resume` returns for its tokens so far, and goes on.
  Tokens pause_tokens;
  std::function<Tokens(const Tokens&)> resume;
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
  };

  // The sequences of one request that stand on the same node.
  struct Row {
    std::vector<Sequence*> sequences;
    Draft draft;
    std::vector<Node*> nodes;  // that node, then as much of the draft as this pass checks
  };

  void admit();
  void decode();
  std::vector<Row> gather_rows();
  void add_drafts(std::vector<Row>& rows, int64_t other_rows);
  void sample(Call& call, const std::vector<Row>& rows, const Tensor& logits);
  void advance(Sequence& sequence, const Row& row, const int64_t* tokens, const float* logprobs);
  void move_on(Sequence& sequence, Node* from, int32_t token);
  void retire();

  std::shared_ptr<const Model> model_;
  std::shared_ptr<const Adapter> adapter_;
  std::unique_ptr<Tree> tree_;
  KeyValueCache cache_;
  Drafter drafter_;
  std::list<Call> calls_;
  std::vector<Sequence> sequences_;
  int64_t new_rows_ = 0;  // that admit() added for the coming pass
};

}  // namespace dochop
