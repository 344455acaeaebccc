// The gated delta rule over a forest, token by token with the state in registers. With a = exp(log_decay):
//   S' = a S    e = v - S'ᵀk    S = S' + k (β e)ᵀ    o = Sᵀq
// A column of S depends on no other column; and once e is known, neither does a row on any other row. The same holds
// for G, the gradient of S. So the forward pass is one walk along the tokens by columns, and the backward pass is
// three more, each in the direction in which its sums stay within a few lanes. No walk keeps a state for each token.
#pragma once

#include "ops/cuda/values.cuh"

namespace dochop::cuda::DOCHOP_TARGET {

// Eight lanes hold one column or row of a head's state, which is called a line here.
constexpr int kLineLanes = 8, kPerLane = kMostDeltaWidth / kLineLanes;
constexpr int kWalkThreads = kMostDeltaWidth, kWalkLines = kWalkThreads / kLineLanes, kStagedTokens = 16;

struct Line {
  float values[kPerLane] = {};

  // Neighbouring lanes take neighbouring quads, which shared memory serves at once.
  __device__ static int quad(int i) { return i / 4 * kLineLanes + threadIdx.x % kLineLanes; }
  __device__ static int index(int i) { return quad(i) * 4 + i % 4; }

  __device__ static Line of(const Quad* staged) {
    Line line;
    each<kPerLane>([&](int i) { line.values[i] = staged[quad(i)][i % 4]; });
    return line;
  }

  __device__ void scale(float factor) {
    each<kPerLane>([&](int i) { values[i] *= factor; });
  }

  __device__ void add(const Line& other, float factor) {
    each<kPerLane>([&](int i) { values[i] += other.values[i] * factor; });
  }

  __device__ float dot(const Line& other) const {
    float sums[4] = {};
    each<kPerLane>([&](int i) { sums[i % 4] += values[i] * other.values[i]; });
    return over_lanes<kLineLanes>(sums[0] + sums[1] + (sums[2] + sums[3]));
  }
};

// What a walk reads, as floats, and writes of each token: vectors that run along its lines, and vectors with a value a
// line.
struct Walk {
  Heads along[3], across[2], results[2];
};

// One token's share of those.
struct Token {
  Line along[3];
  float across[2], decay, beta;
};

struct Results {
  float first, second = 0;
};

// Along: k, q. Across: v. Results: o, e.
struct Forward {
  static constexpr bool kByColumn = true, kBackwards = false;

  __device__ static Results step(Line& s, const Token& t) {
    s.scale(t.decay);
    const float error = t.across[0] - s.dot(t.along[0]);
    s.add(t.along[0], t.beta * error);
    return {s.dot(t.along[1]), error};
  }
};

// Along: k, q. Across: do. Result: dn = Gᵀk, the gradient of the write β e.
struct WriteGradients {
  static constexpr bool kByColumn = true, kBackwards = true;

  __device__ static Results step(Line& g, const Token& t) {
    g.add(t.along[1], t.across[0]);
    const float d_write = g.dot(t.along[0]);
    g.add(t.along[0], -t.beta * d_write);
    g.scale(t.decay);
    return {d_write};
  }
};

// Along: do, dn, e. Across: k, q. Result: G β e, the gradient of k as a writer.
struct WriterGradients {
  static constexpr bool kByColumn = false, kBackwards = true;

  __device__ static Results step(Line& g, const Token& t) {
    g.add(t.along[0], t.across[1]);
    const float d_key = t.beta * g.dot(t.along[2]);
    g.add(t.along[1], -t.beta * t.across[0]);
    g.scale(t.decay);
    return {d_key};
  }
};

// Along: do, dn, e. Across: k. Results: dq = S do, and -S' β dn, the gradient of k as a reader.
struct ReaderGradients {
  static constexpr bool kByColumn = false, kBackwards = false;

  __device__ static Results step(Line& s, const Token& t) {
    s.scale(t.decay);
    const float d_key = -t.beta * s.dot(t.along[1]);
    s.add(t.along[2], t.beta * t.across[0]);
    return {s.dot(t.along[0]), d_key};
  }
};

struct WalkShared {
  Quad along[3][kStagedTokens][kMostDeltaWidth / 4];
  float across[2][kStagedTokens * kWalkLines], results[2][kStagedTokens * kWalkLines];
  float decay[kStagedTokens], beta[kStagedTokens];
};

// The grid is blocks of lines × value heads. A thread reads back only what it wrote, so runs need no barrier.
template <class Rule>
class Walker {
 public:
  __device__ Walker(const Delta& job, const Walk& walk)
      : job_(job),
        walk_(walk),
        length_(Rule::kByColumn ? job.key_width : job.value_width),
        lines_(Rule::kByColumn ? job.value_width : job.key_width),
        line_(blockIdx.x * kWalkLines + threadIdx.x / kLineLanes),
        staged_(shared<WalkShared>()) {}

  __device__ void forwards() {
    for (int r = 0; r < job_.run_count; ++r) {
      const DeltaRun run = job_.runs[r];
      if (run.parent < 0 || run.parent != r - 1)
        state_ = read(run.parent < 0 ? run.initial : job_.runs[run.parent].branch);
      cross(run);
      write(run.branch, state_);
      if (Rule::kByColumn) write(run.final, state_);
    }
  }

  // Children come after their parents, so a run's gradient is whole before it is used.
  __device__ void backwards() {
    for (int r = 0; r < job_.run_count; ++r) write(job_.runs[r].branch, {});
    for (int r = job_.run_count - 1; r >= 0; --r) {
      const DeltaRun run = job_.runs[r];
      state_.add(read(run.branch), 1);
      cross(run);
      if (run.parent >= 0 && run.parent == r - 1) continue;
      float* const parent = run.parent < 0 ? nullptr : job_.runs[run.parent].branch;
      state_.add(read(parent), 1);
      write(parent, state_);
      state_ = {};
    }
  }

 private:
  static constexpr int kAlong = Rule::kByColumn ? 2 : 3, kCells = kStagedTokens * kWalkLines / kWalkThreads;

  // A thread's share of a stage: one place along each token, and some cells, which are pairs of token and line.
  struct Share {
    float along[kAlong][kStagedTokens], across[2][kCells], log_decay, beta;
  };

  __device__ static int cell(int i) { return i * kWalkThreads + threadIdx.x; }
  __device__ static int line_of(int cell) { return blockIdx.x * kWalkLines + cell % kWalkLines; }

  __device__ bool exists(int i) const { return line_ < lines_ && Line::index(i) < length_; }

  __device__ int offset(int i) const {
    const int row = Rule::kByColumn ? Line::index(i) : line_, column = Rule::kByColumn ? line_ : Line::index(i);
    return (blockIdx.y * int(job_.key_width) + row) * int(job_.value_width) + column;
  }

  __device__ Line read(const float* state) const {
    Line line;
    each<kPerLane>([&](int i) { line.values[i] = state && exists(i) ? state[offset(i)] : 0; });
    return line;
  }

  __device__ void write(float* state, const Line& line) const {
    each<kPerLane>([&](int i) {
      if (state && exists(i)) state[offset(i)] = line.values[i];
    });
  }

  // Each stage is fetched while the one before it is computed.
  __device__ void cross(const DeltaRun& run) {
    const int stages = divide_up(run.end - run.begin, kStagedTokens), end = run.end;
    const auto first = [&](int s) { return int(run.begin) + (Rule::kBackwards ? stages - 1 - s : s) * kStagedTokens; };
    Share share = fetch(first(0), end);
    for (int s = 0; s < stages; ++s) {
      stage(share);
      __syncthreads();
      if (s + 1 < stages) share = fetch(first(s + 1), end);
      advance(end - first(s) < kStagedTokens ? end - first(s) : kStagedTokens);
      __syncthreads();
      emit(first(s), end);
    }
  }

  __device__ Share fetch(int first, int end) const {
    // Several value heads may share a key head.
    const int head = blockIdx.y, key_head = head / int(job_.value_heads / job_.key_heads), place = threadIdx.x;
    const auto value = [&](Heads from, int t, int h, int c, bool is_there) {
      const float* const values = static_cast<const float*>(from.first.data);
      return is_there && values && t < end ? values[t * from.token_stride + h * from.head_stride + c] : 0;
    };
    Share share;
    each<kAlong>([&](int a) {
      each<kStagedTokens>([&](int t) {
        share.along[a][t] = value(walk_.along[a], first + t, Rule::kByColumn ? key_head : head, place, place < length_);
      });
    });
    each<2 * kCells>([&](int i) {
      const int own = cell(i / 2), line = line_of(own);
      share.across[i % 2][i / 2] =
          value(walk_.across[i % 2], first + own / kWalkLines, Rule::kByColumn ? head : key_head, line, line < lines_);
    });
    const bool has_gates = place < kStagedTokens && first + place < end;
    const int64_t gate = (first + place) * job_.value_heads + head;
    share.log_decay = has_gates ? job_.log_decay[gate] : 0, share.beta = has_gates ? job_.beta[gate] : 0;
    return share;
  }

  __device__ void stage(const Share& share) const {
    const int place = threadIdx.x;
    each<kAlong>([&](int a) {
      each<kStagedTokens>([&](int t) { staged_.along[a][t][place / 4][place % 4] = share.along[a][t]; });
    });
    each<2 * kCells>([&](int i) { staged_.across[i % 2][cell(i / 2)] = share.across[i % 2][i / 2]; });
    if (place < kStagedTokens) staged_.decay[place] = expf(share.log_decay), staged_.beta[place] = share.beta;
  }

  __device__ void advance(int count) {
#pragma unroll 4
    for (int i = 0; i < count; ++i) {
      const int t = Rule::kBackwards ? count - 1 - i : i, own = t * kWalkLines + threadIdx.x / kLineLanes;
      Token token;
      each<kAlong>([&](int a) { token.along[a] = Line::of(staged_.along[a][t]); });
      each<2>([&](int a) { token.across[a] = staged_.across[a][own]; });
      token.decay = staged_.decay[t], token.beta = staged_.beta[t];
      const Results results = Rule::step(state_, token);
      if (threadIdx.x % kLineLanes == 0)
        staged_.results[0][own] = results.first, staged_.results[1][own] = results.second;
    }
  }

  __device__ void emit(int first, int end) const {
    each<2 * kCells>([&](int i) {
      const int own = cell(i / 2), t = first + own / kWalkLines, line = line_of(own);
      const Heads to = walk_.results[i % 2];
      if (to.first.data && t < end && line < lines_) store(to.at(t, blockIdx.y) + line, staged_.results[i % 2][own]);
    });
  }

  const Delta& job_;
  const Walk& walk_;
  const int length_, lines_, line_;
  WalkShared& staged_;
  Line state_;
};

template <class Rule>
__global__ void __launch_bounds__(kWalkThreads, 2) walk_kernel(Delta job, Walk walk) {
  Walker<Rule> walker(job, walk);
  Rule::kBackwards ? walker.backwards() : walker.forwards();
}

template <class Rule>
void walk(const Delta& job, const Walk& operands) {
  const dim3 blocks(divide_up(Rule::kByColumn ? job.value_width : job.key_width, kWalkLines), job.value_heads);
  launch(walk_kernel<Rule>, blocks, kWalkThreads, job, operands);
}

// A warp takes one token's head. With c the running sum of log decays, a query or key that reads at a token carries
// exp(c), and a key that writes carries exp(-c). So dc is each vector's product with its own gradient, added for reads
// and taken away for writes. It is left in d.log_decay.
__global__ void gather_kernel(Delta job, DeltaGradient d) {
  const int token = blockIdx.x, head = blockIdx.y, key_head = head / (job.value_heads / job.key_heads);
  const int64_t gate = token * job.value_heads + head;
  float d_beta = 0, d_sum = 0;
  for (int c = lane(); c < job.value_width; c += kWarp) {
    const float d_write = load(d.writes.at(token, head) + c);
    d_beta += d_write * load(job.errors.at(token, head) + c);
    store(d.v.at(token, head) + c, d_write * job.beta[gate]);
  }
  for (int c = lane(); c < job.key_width; c += kWarp) {
    const float as_reader = load(d.k.at(token, head) + c), as_writer = load(d.written_keys.at(token, head) + c);
    d_sum += load(job.q.at(token, key_head) + c) * load(d.q.at(token, head) + c) +
             load(job.k.at(token, key_head) + c) * (as_reader - as_writer);
    store(d.k.at(token, head) + c, as_reader + as_writer);
  }
  d_beta = over_lanes(d_beta), d_sum = over_lanes(d_sum);
  if (lane() == 0) d.beta[gate] = d_beta, d.log_decay[gate] = d_sum;
}

// A token's log decay is part of c for itself and all its descendants. A thread takes a head.
__global__ void sum_descendants_kernel(Delta job, DeltaGradient d) {
  const int64_t heads = job.value_heads, head = blockIdx.x * kWarp + lane();
  if (head >= heads) return;
  for (int r = job.run_count - 1; r >= 0; --r) {
    const DeltaRun run = job.runs[r];
    float sum = d.run_sums[r * heads + head];
    for (int64_t end = run.end; end > run.begin; end -= kWarp) {
      float terms[kWarp];  // read together, so that their latencies overlap
      each<kWarp>([&](int i) { terms[i] = end - i > run.begin ? d.log_decay[(end - 1 - i) * heads + head] : 0; });
      each<kWarp>([&](int i) {
        if (end - i > run.begin) d.log_decay[(end - 1 - i) * heads + head] = sum += terms[i];
      });
    }
    if (run.parent >= 0) d.run_sums[run.parent * heads + head] += sum;
  }
}

inline void delta(const Delta& job, Heads v, Heads out) {
  walk<Forward>(job, {{job.k, job.q}, {v}, {out, job.errors}});
}

inline void delta_backward(const Delta& job, const DeltaGradient& d) {
  walk<WriteGradients>(job, {{job.k, job.q}, {d.out}, {d.writes}});
  walk<WriterGradients>(job, {{d.out, d.writes, job.errors}, {job.k, job.q}, {d.written_keys}});
  walk<ReaderGradients>(job, {{d.out, d.writes, job.errors}, {job.k}, {d.q, d.k}});
  launch(gather_kernel, dim3(job.tokens, job.value_heads), kWarp, job, d);
  launch(sum_descendants_kernel, divide_up(job.value_heads, kWarp), kWarp, job, d);
}

}  // namespace dochop::cuda::DOCHOP_TARGET
