// Attention for a decode step of very few rows, which would leave most of attention.h's lanes empty.
// Here a vector holds a run of one key's values, and the cache is read where it lies.
#pragma once

#include "ops/cpu/attention.h"

namespace dochop::cpu::DOCHOP_ISA {

constexpr int64_t kMostNarrowQueries = 2;
constexpr int kHeadsAtOnce = 4;

inline bool is_narrow(const Attention& job) {
  return job.slots && job.queries <= kMostNarrowQueries && job.width % (4 * kLanes) == 0;
}

// One token's heads [head, head + Count), which share a key head.
template <int Count>
class NarrowAttender {
 public:
  NarrowAttender(Scratch& scratch, const Attention& job, int64_t token, int64_t head)
      : job_(job),
        token_(token),
        head_(head),
        k_{job.k.at(0, head / (job.heads / job.kv_heads)), job.k.token_stride},
        v_{job.v.at(0, head / (job.heads / job.kv_heads)), job.v.token_stride},
        slots_(scratch.take<int32_t>(job.keys + kLanes)),
        q_(take_grid<float>(scratch, Count, job.width)),
        scores_(take_grid<float>(scratch, Count, job.keys)) {}

  void run() {
    for (int64_t j = 0; j < job_.keys; ++j) {
      slots_[seen_] = job_.slots[j];
      seen_ += job_.first[j] <= token_ && token_ < job_.end[j];
    }
    const float scale = kLog2E / __builtin_sqrtf(job_.width);
    for (int h = 0; h < Count; ++h) {
      for (int64_t c = 0; c < job_.width; c += kLanes) store(q_[h] + c, load(job_.q.at(token_, head_ + h) + c) * scale);
    }
    for (int64_t first = 0; first < seen_; first += kLanes) score(first);
    float scales[Count];
    for (int h = 0; h < Count; ++h) scales[h] = soften(h);
    for (int64_t c = 0; c < job_.width; c += 4 * kLanes) mix(c, scales);
  }

 private:
  // A vector of keys. Their values, and the keys after them, are fetched meanwhile.
  void score(int64_t first) const {
    Words partials[Count][kLanes];
    for (int i = 0; i < kLanes; ++i) {
      const int32_t slot = slots_[min(first + i, seen_ - 1)];
      prefetch(k_[slots_[min(first + i + 2 * kLanes, seen_ - 1)]], job_.width), prefetch(v_[slot], job_.width);
      Floats sums[Count] = {};
      for (int64_t c = 0; c < job_.width; c += kLanes) {
        const Floats key = load(k_[slot] + c);
        for (int h = 0; h < Count; ++h) sums[h] += key * load(q_[h] + c);
      }
      for (int h = 0; h < Count; ++h) partials[h][i] = Words(sums[h]);
    }
    for (int h = 0; h < Count; ++h) {
      transpose(partials[h]);
      Floats total{};
      for (const Words part : partials[h]) total += Floats(part);
      store(scores_[h] + first, keep(total, seen_ - first, -kInfinity));
    }
  }

  // Turns a head's scores into weights, and returns the inverse of their sum.
  float soften(int h) const {
    Floats peaks = splat(-1e30f), sums{};
    for (int64_t j = 0; j < seen_; j += kLanes) peaks = larger(peaks, load(scores_[h] + j));
    const float peak = largest(peaks);
    for (int64_t j = 0; j < seen_; j += kLanes) {
      const Floats weights = exp2(load(scores_[h] + j) - peak);
      store(scores_[h] + j, weights), sums += weights;
    }
    const float total = sum(sums);
    if (job_.log_sums) job_.log_sums[token_ * job_.heads + head_ + h] = peak + __builtin_log2f(total);
    return total > 0 ? 1 / total : 0;
  }

  // Four vectors of columns.
  void mix(int64_t column, const float (&scales)[Count]) const {
    Floats sums[Count][4] = {};
    for (int64_t j = 0; j < seen_; ++j) {
      const Row row = v_[slots_[j]] + column;
#pragma GCC unroll 4
      for (int i = 0; i < 4; ++i) {
        const Floats values = load(row + i * kLanes);
        for (int h = 0; h < Count; ++h) sums[h][i] += values * scores_[h][j];
      }
    }
    for (int h = 0; h < Count; ++h) {
      for (int i = 0; i < 4; ++i) store(job_.out.at(token_, head_ + h) + (column + i * kLanes), sums[h][i] * scales[h]);
    }
  }

  const Attention& job_;
  const int64_t token_, head_;
  const Rows k_, v_;
  int32_t* const slots_;  // of the keys that the token sees
  const Grid<float> q_, scores_;
  int64_t seen_ = 0;
};

inline void attend_narrowly(const Attention& job, const AttentionParts& parts) {
  const int64_t group = job.heads / job.kv_heads;
  parallel(parts.count * job.kv_heads, [&](int64_t item) {
    const Attention part = parts.count > 1 ? part_of(job, parts, item / job.kv_heads) : job;
    for (int64_t token = 0; token < job.queries; ++token) {
      for (int64_t done = 0; done < group; done += kHeadsAtOnce) {
        const int64_t head = item % job.kv_heads * group + done;
        switch (group - done) {
          case 1: Scratch::place<NarrowAttender<1>>(part, token, head).run(); break;
          case 2: Scratch::place<NarrowAttender<2>>(part, token, head).run(); break;
          case 3: Scratch::place<NarrowAttender<3>>(part, token, head).run(); break;
          default: Scratch::place<NarrowAttender<kHeadsAtOnce>>(part, token, head).run();
        }
      }
    }
  });
  if (parts.count > 1) merge_parts(job, parts);
}

}  // namespace dochop::cpu::DOCHOP_ISA
