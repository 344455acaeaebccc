// Attention's gradient. With P the weights and dS = P · (dO·Vᵀ - dO·O) / √width:  dV = Pᵀ·dO, dK = dSᵀ·Q, dQ = dS·K.
#pragma once

#include "ops/cpu/attention.h"

namespace dochop::cpu::DOCHOP_ISA {

template <class Word>
class AttenderBackward {
 public:
  AttenderBackward(Scratch& scratch, const Attention& job)
      : steps_(divide_up(job.width, kPerWord<Word>)),
        scale_(1 / __builtin_sqrtf(job.width)),
        q_(scratch, steps_),
        d_out_(scratch, steps_),
        d_q_(scratch, job.width),
        q_down_(take_grid<Word>(scratch, kMostLanes, job.width)),
        d_out_down_(take_grid<Word>(scratch, kMostLanes, job.width)),
        k_(take_grid<Word>(scratch, kKeyBlock, steps_)),
        v_(take_grid<Word>(scratch, kKeyBlock, steps_)),
        k_down_(take_grid<Word>(scratch, kKeyBlock, job.width)),
        weights_(take_grid<Word>(scratch, kKeyBlock, kMostLanes + 16)),
        d_scores_(take_grid<Word>(scratch, kKeyBlock, kMostLanes + 16)),
        d_scores_down_(take_grid<Word>(scratch, kKeyBlock, kPanel)),
        scores_(take_grid<float>(scratch, kKeyBlock, kPanel)),
        d_weights_(take_grid<float>(scratch, kKeyBlock, kPanel)),
        log_sums_(scratch.take<float>(kMostLanes)),
        means_(scratch.take<float>(kMostLanes)) {}

  // Writes the tile's dQ, and adds its share to `d_k` and `d_v`.
  void run(const QueryTile& tile, const AttentionGradient& d, Grid<float> d_k, Grid<float> d_v) const {
    const Attention& job = tile.job;
    q_.fill(tile, job.q);
    d_out_.fill(tile, d.out);
    d_q_.clear(tile);
    lay_down(q_down_, q_down_.stride, tile.count, job.width, tile.rows(job.q));
    lay_down(d_out_down_, d_out_down_.stride, tile.count, job.width, tile.rows(d.out));
    for (int64_t lane = 0; lane < kMostLanes; ++lane) {
      log_sums_[lane] = lane < tile.count ? tile.log_sum(lane) : kInfinity;
      means_[lane] = lane < tile.count ? dot(tile.row(d.out, lane), tile.row(job.out, lane), job.width) : 0;
    }

    for (int64_t key = 0; key < job.keys; key += kKeyBlock) {
      const KeyBlock block(tile, key);
      if (block.unseen()) continue;
      lay_along(k_, block.count, job.width, block.rows(job.k));
      lay_along(v_, block.count, job.width, block.rows(job.v));
      lay_down(k_down_, k_down_.stride, block.count, job.width, block.rows(job.k));
      const int64_t first_lane = block.some_begin / kPanel * kPanel;
      for (int64_t lane = first_lane; lane < block.some_end; lane += kPanel) differentiate(block, lane);

      const int64_t first = first_lane / kPerWord<Word>, steps = divide_up(block.some_end, kPerWord<Word>) - first;
      product(block.count, q_down_.stride, steps, Left<Word>{weights_.data + first, weights_.stride, 1},
              d_out_down_.from(first, 0), d_v.from(key, 0), true);
      product(block.count, q_down_.stride, steps, Left<Word>{d_scores_.data + first, d_scores_.stride, 1},
              q_down_.from(first, 0), d_k.from(key, 0), true);
    }
    d_q_.store_to(tile, d.q, [](int64_t) { return 1.f; });
  }

 private:
  // Finds P and dS for one panel of lanes, and adds to its dQ.
  void differentiate(const KeyBlock& block, int64_t lane) const {
    const int64_t count = block.count;
    const float scale = scale_;
    product(count, kPanel, steps_, Left<Word>{k_.data, k_.stride, 1}, q_.at(lane), scores_);
    product(count, kPanel, steps_, Left<Word>{v_.data, v_.stride, 1}, d_out_.at(lane), d_weights_);
    for (int64_t v = 0; v < kPanel; v += kLanes) {
      const Grid<float> scores = scores_.from(0, v), d_weights = d_weights_.from(0, v);
      const Rows weights = values(weights_, lane + v), d_scores = values(d_scores_, lane + v);
      const Floats log_sum = load(log_sums_ + lane + v), mean = load(means_ + lane + v);
      block.mask(scores, lane + v);
      lay_keys(d_scores_down_.from(0, v), count, [&](int64_t j) {
        const Floats weight = exp2<kIsPair<Word> ? 4 : 6>(load(scores[j]) * (scale * kLog2E) - log_sum);
        const Floats d_score = weight * (load(d_weights[j]) - mean) * scale;
        store(weights[j], weight);
        store(d_scores[j], d_score);
        return d_score;
      });
    }
    product(d_q_.height, kPanel, divide_up(count, kPerWord<Word>), Left<Word>{k_down_.data, 1, k_down_.stride},
            d_scores_down_, d_q_.at(lane), true);
  }

  static Rows values(Grid<Word> grid, int64_t column) {
    return {Row{grid.data, kIsPair<Word>} + column, grid.stride * kPerWord<Word>};
  }

  int64_t steps_;
  float scale_;
  LanePanels<Word> q_, d_out_;
  LanePanels<float> d_q_;
  Grid<Word> q_down_, d_out_down_, k_, v_, k_down_, weights_, d_scores_, d_scores_down_;
  Grid<float> scores_, d_weights_;
  float *log_sums_, *means_;
};

template <class Word>
void attend_backward(const Attention& job, const AttentionGradient& d) {
  const int64_t lanes = job.queries * job.heads / job.kv_heads;
  parallel(d.parts * job.kv_heads, [&](int64_t item) {
    const auto attender = Scratch::place<AttenderBackward<Word>>(job);
    const int64_t offset = item * job.keys * d.padded_width;
    for (int64_t begin = item / job.kv_heads * kMostLanes; begin < lanes; begin += d.parts * kMostLanes) {
      attender.run({job, item % job.kv_heads, begin, min(kMostLanes, lanes - begin)}, d, {d.k + offset, d.padded_width},
                   {d.v + offset, d.padded_width});
    }
  });
}

}  // namespace dochop::cpu::DOCHOP_ISA
