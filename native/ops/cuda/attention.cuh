// Decoding's attention over a cache. A block takes 32 pairs of query and head that share a key head, so a group's
// prompt is read once for its rows and their drafts. It walks a share of the keys, 32 at a time, with an online
// softmax, and skips those that none of its queries see. A second kernel merges the shares.
#pragma once

#include "ops/cuda/tile.cuh"

namespace dochop::cuda::DOCHOP_TARGET {

constexpr int kAttentionWarps = 4, kKeysAtOnce = kTerms;
constexpr int kQueryTiles = kAttentionLanes / 16, kColumnsPerWarp = kMostHeadWidth / kAttentionWarps;

// The tokens [first, end) see it.
struct Key {
  int first, end, slot;

  __device__ bool is_seen(int first_token, int last_token) const { return (first <= last_token) & (first_token < end); }
};

template <class Vector>
struct AttentionShared {
  Key keys[kKeysAtOnce];
  float scores[kAttentionLanes][kKeysAtOnce + 1];
  Vector weights[kAttentionLanes][kKeysAtOnce / kVector];
  float scales[kAttentionLanes];  // for what each query has summed so far
};

// The grid is shares × key heads × blocks of queries. Here a "query" is one token's one head.
template <class Vector>
class Attender {
 public:
  __device__ explicit Attender(const Attention& job)
      : job_(job), group_(job.heads / job.kv_heads), shared_(shared<AttentionShared<Vector>>()) {}

  __device__ void run(const AttentionParts& parts) {
    for (int first = blockIdx.x * kKeysAtOnce; first < job_.keys; first += gridDim.x * kKeysAtOnce) {
      const int own = first + lane();
      const Key key = own < job_.keys ? Key{job_.first[own], job_.end[own], job_.slots[own]} : Key{};
      if (!over_lanes(int{key.is_seen(token(0), token(kAttentionLanes - 1))})) continue;
      if (warp() == 0) shared_.keys[lane()] = key;
      __syncthreads();
      // The values are asked for first, and arrive while the scores are found.
      Vector values[kVector];
      each([&](int i) { values[i] = cached(job_.v, term() + i, warp() * kColumnsPerWarp + line() * kVector); });
      score();
      __syncthreads();
      soften();
      __syncthreads();
      mix(values);
    }
    __syncthreads();
    finish(parts);
  }

 private:
  __device__ int token(int query) const { return (blockIdx.z * kAttentionLanes + query) / group_; }
  __device__ int head(int query) const { return blockIdx.y * group_ + (blockIdx.z * kAttentionLanes + query) % group_; }

  // Zero for padding, whose slot may hold anything.
  __device__ Vector cached(Heads cache, int key, int c) const {
    const Key own = shared_.keys[key];
    return read<Vector>(cache.at(own.slot, blockIdx.y) + c, (c < job_.width) & own.is_seen(0, job_.queries));
  }

  // A warp takes 8 keys.
  __device__ void score() const {
    const auto q = [&](int query, int c) {
      return read<Vector>(job_.q.at(token(query), head(query)) + c, c < job_.width && token(query) < job_.queries);
    };
    constexpr int kSteps = 128 / sizeof(Vector) / 2;  // as many as the registers hold
    Tile scores[kQueryTiles];
    for (int first = 0; first < job_.width; first += kSteps * kTerms) {
      Vector k[kSteps];
      each<kSteps>([&](int i) { k[i] = cached(job_.k, warp() * 8 + line(), first + i * kTerms + term()); });
      each<kSteps>([&](int i) {
        const int c = first + i * kTerms;
        if (c >= job_.width) return;
        each<kQueryTiles>(
            [&](int t) { scores[t].add(q(16 * t + line(), c + term()), q(16 * t + 8 + line(), c + term()), k[i]); });
      });
    }
    each<kQueryTiles>([&](int t) {
      each<4>([&](int i) { shared_.scores[16 * t + Tile::row(i)][warp() * 8 + Tile::column(i)] = scores[t].sums[i]; });
    });
  }

  // Four threads take a query.
  __device__ void soften() {
    const int query = threadIdx.x / 4;
    const float scale = kLog2E / sqrtf(job_.width);
    float peak = peak_;
    const Floats scores = floats([&](int i) {
      const bool seen = shared_.keys[term() + i].is_seen(token(query), token(query));
      const float score = seen ? shared_.scores[query][term() + i] * scale : -INFINITY;
      peak = fmaxf(peak, score);
      return score;
    });
    peak = over_lanes<4>(peak, Larger{});
    const float fade = exp2f(peak_ - peak);
    const Floats weights = floats([&](int i) { return exp2f(scores[i] - peak); });
    peak_ = peak, sum_ *= fade;
    each([&](int i) { sum_ += weights[i]; });
    convert(weights, shared_.weights[query][lane() % 4]);
    if (lane() % 4 == 0) shared_.scales[query] = fade;
  }

  // A warp takes 64 columns, and its tile c every eighth of them from c.
  __device__ void mix(const Vector (&values)[kVector]) {
    if (warp() * kColumnsPerWarp >= job_.width) return;
    each<kQueryTiles>([&](int t) {
      const Vector upper = shared_.weights[16 * t + line()][lane() % 4];
      const Vector lower = shared_.weights[16 * t + 8 + line()][lane() % 4];
      each([&](int c) {
        each<4>([&](int i) { out_[t][c].sums[i] *= shared_.scales[16 * t + Tile::row(i)]; });
        out_[t][c].add(upper, lower, column(values, c));
      });
    });
  }

  __device__ void finish(const AttentionParts& parts) const {
    const auto row = [&](int query) { return (blockIdx.x * job_.queries + token(query)) * job_.heads + head(query); };
    const float sum = over_lanes<4>(sum_);
    if (const int query = threadIdx.x / 4; lane() % 4 == 0 && token(query) < job_.queries) {
      shared_.scales[query] = sum > 0 ? 1 / sum : 0;
      parts.log_sums[row(query)] = peak_ + log2f(sum);
    }
    __syncthreads();
    each<kQueryTiles>([&](int t) {
      each<4>([&](int i) {
        const int query = 16 * t + Tile::row(i), first = warp() * kColumnsPerWarp + Tile::column(i) * kVector;
        if (token(query) >= job_.queries || first >= job_.width) return;
        store(Row{parts.out + row(query) * job_.width + first},
              floats([&](int c) { return out_[t][c].sums[i] * shared_.scales[query]; }), kVector);
      });
    });
  }

  const Attention& job_;
  const int group_;
  AttentionShared<Vector>& shared_;
  Tile out_[kQueryTiles][kVector];
  float peak_ = -1e30f, sum_ = 0;  // of this thread's query, in base 2
};

template <class Vector>
__global__ void __launch_bounds__(kAttentionWarps* kWarp, 2) attend_kernel(Attention job, AttentionParts parts) {
  Attender<Vector>(job).run(parts);
}

// Each share counts in proportion to its sum of weights. A query that sees no key, as padding does, gets zeros.
__global__ void merge_kernel(Attention job, AttentionParts parts) {
  const int64_t rows = job.queries * job.heads, row = blockIdx.x;
  static_assert(kMostAttentionParts <= kWarp);
  const float peak =
      fmaxf(-1e30f, over_lanes(lane() < parts.count ? parts.log_sums[lane() * rows + row] : -1e30f, Larger{}));
  each_vector(job.width, [&](int c, int n) {
    Floats mixed{};
    float total = 0;
#pragma unroll 8
    for (int p = 0; p < parts.count; ++p) {
      const float share = exp2f(parts.log_sums[p * rows + row] - peak);
      const Floats part = read<Floats>({parts.out + (p * rows + row) * job.width + c}, true);
      total += share;
      each([&](int i) { mixed[i] += share * part[i]; });
    }
    const Floats out = floats([&](int i) { return total > 0 ? mixed[i] / total : 0; });
    store(job.out.at(row / job.heads, row % job.heads) + c, out, n);
  });
}

inline void attend(const Attention& job, const AttentionParts& parts) {
  const dim3 blocks(parts.count, job.kv_heads, divide_up(job.queries * job.heads / job.kv_heads, kAttentionLanes));
  launch(job.q.first.half ? attend_kernel<Halves> : attend_kernel<Floats>, blocks, kAttentionWarps * kWarp, job, parts);
  launch(merge_kernel, job.queries * job.heads, kWarp, job, parts);
}

}  // namespace dochop::cuda::DOCHOP_TARGET
