// Flash-style attention in which each key is seen by one interval of queries, forward and backward.
// Scores are held as [key][query], a query to a lane: softmax then needs no sum across lanes, and a mask is two
// comparisons. The query heads that share a key head are consecutive lanes, so each key is read once for them all.
#pragma once

#include "ops/cpu/product.h"

namespace dochop::cpu::DOCHOP_ISA {

constexpr int64_t kKeyBlock = 64;
constexpr int64_t kMostLanes = 256;

// The lanes [begin, begin + count) of one key head, where lane = token · group + head within the group.
struct QueryTile {
  const Attention& job;
  int64_t kv_head, begin, count;

  int64_t group() const { return job.heads / job.kv_heads; }
  int64_t token(int64_t lane) const { return (begin + lane) / group(); }
  int64_t head(int64_t lane) const { return kv_head * group() + (begin + lane) % group(); }
  float& log_sum(int64_t lane) const { return job.log_sums[token(lane) * job.heads + head(lane)]; }
  Row row(Heads tensor, int64_t lane) const { return tensor.at(token(lane), head(lane)); }

  auto rows(Heads tensor, int64_t first = 0) const {
    return [=, this](int64_t lane) { return row(tensor, first + lane); };
  }
};

// Up to kKeyBlock keys, and the lanes of a tile that see each.
struct KeyBlock {
  KeyBlock(const QueryTile& queries, int64_t first_key)
      : tile(queries), begin(first_key), count(min(kKeyBlock, tile.job.keys - begin)), some_begin(tile.count) {
    const int32_t group = tile.group();
    all_end = kMostLanes;
    for (int64_t j = 0; j < count; ++j) {
      first[j] = tile.job.first[begin + j] * group - tile.begin;
      end[j] = tile.job.end[begin + j] * group - tile.begin;
      some_begin = min(some_begin, first[j]), some_end = max(some_end, end[j]);
      all_begin = max(all_begin, first[j]), all_end = min(all_end, end[j]);
    }
    some_begin = max(some_begin, 0), some_end = min(some_end, tile.count);
  }

  bool unseen() const { return some_begin >= some_end; }

  auto rows(Heads tensor) const {
    return [=, this](int64_t j) {
      return tensor.at(tile.job.slots ? tile.job.slots[begin + j] : begin + j, tile.kv_head);
    };
  }

  // The same, but reading a row also starts fetching the one a block ahead. A cache's rows are scattered and cold.
  auto streamed_rows(Heads tensor) const {
    return [row = rows(tensor), last = tile.job.keys - 1 - begin, width = tile.job.width](int64_t j) {
      const Row ahead = row(min(j + kKeyBlock, last));
      for (int64_t c = 0; c < width; c += ahead.half ? 32 : 16) __builtin_prefetch((ahead + c).data, 0, 2);
      return row(j);
    };
  }

  // Sets to -inf the scores that the vector of lanes at `lane` must not see.
  void mask(Grid<float> scores, int64_t lane) const {
    if (all_begin <= lane && lane + kLanes <= all_end) return;
    const Ints lanes = lane_numbers() + int32_t(lane);
    for (int64_t j = 0; j < count; ++j) {
      store(scores[j], (lanes >= first[j]) & (lanes < end[j]) ? load(scores[j]) : splat(-kInfinity));
    }
  }

  const QueryTile& tile;
  int64_t begin, count;
  int32_t first[kKeyBlock], end[kKeyBlock];
  int32_t some_begin, some_end = 0;  // the lanes that see some key
  int32_t all_begin = 0, all_end;    // those that see every key
};

// A [width][kPanel] or [steps][kPanel] grid for each panel of a tile's lanes.
template <class Word>
struct LanePanels {
  LanePanels(Scratch& scratch, int64_t rows) : data(scratch.take<Word>(rows * kMostLanes)), height(rows) {}

  Grid<Word> at(int64_t lane) const { return {data + lane / kPanel * height * kPanel + lane % kPanel, kPanel}; }

  void fill(const QueryTile& tile, Heads tensor) const {
    for (int64_t lane = 0; lane < tile.count; lane += kPanel) {
      lay_across(at(lane), kPanel, tile.count - lane, tile.job.width, tile.rows(tensor, lane));
    }
  }

  void clear(const QueryTile& tile) const { __builtin_memset(data, 0, round_up(tile.count, kPanel) * height * 4); }

  template <class Scale>
  void store_to(const QueryTile& tile, Heads tensor, const Scale& scale) const {
    for (int64_t lane = 0; lane < tile.count; lane += kPanel) {
      read_across(at(lane), min(kPanel, tile.count - lane), height, [&](int64_t i, int64_t c, Words values) {
        store(tile.row(tensor, lane + i) + c, Floats(values) * scale(lane + i), height - c);
      });
    }
  }

  Word* data;
  int64_t height;
};

template <class Word>
Grid<Word> take_grid(Scratch& scratch, int64_t rows, int64_t columns) {
  const int64_t stride = round_up(columns, kLanes);
  return {scratch.take<Word>(rows * stride), stride};
}

// Lays value(j), for each of a block's keys, down one vector of lanes.
template <class Word, class Value>
inline void lay_keys(Grid<Word> out, int64_t count, const Value& value) {
  for (int64_t j = 0; j < count; j += kPerWord<Word>) {
    const Floats low = value(j);
    if constexpr (kIsPair<Word>) write(out[j / 2], pairs(low, j + 1 < count ? value(j + 1) : Floats{}));
    else store(out[j], low);
  }
}

template <class Word>
class Attender {
 public:
  Attender(Scratch& scratch, const Attention& job)
      : steps_(divide_up(job.width, kPerWord<Word>)),
        scale_(kLog2E / __builtin_sqrtf(job.width)),
        q_(scratch, steps_),
        out_(scratch, job.width),
        k_(take_grid<Word>(scratch, kKeyBlock, steps_)),
        v_(take_grid<Word>(scratch, kKeyBlock, job.width)),
        weights_(take_grid<Word>(scratch, kKeyBlock, kPanel)),
        scores_(take_grid<float>(scratch, kKeyBlock, kPanel)),
        peaks_(scratch.take<float>(kMostLanes)),
        sums_(scratch.take<float>(kMostLanes)) {}

  void run(const QueryTile& tile) const {
    const Attention& job = tile.job;
    q_.fill(tile, job.q);
    out_.clear(tile);
    for (int64_t lane = 0; lane < kMostLanes; ++lane) peaks_[lane] = -1e30f, sums_[lane] = 0;

    for (int64_t key = 0; key < job.keys; key += kKeyBlock) {
      const KeyBlock block(tile, key);
      if (block.unseen()) continue;
      lay_along(k_, block.count, job.width, block.streamed_rows(job.k));
      lay_down(v_, v_.stride, block.count, job.width, block.streamed_rows(job.v));
      for (int64_t lane = block.some_begin / kLanes * kLanes, lanes; lane < block.some_end; lane += lanes) {
        lanes = min(kPanel - lane % kPanel, round_up(block.some_end - lane, kLanes));
        product(block.count, lanes, steps_, Left<Word>{k_.data, k_.stride, 1}, q_.at(lane), scores_);
        for (int64_t v = 0; v < lanes; v += kLanes) soften(block, lane + v, v);
        product(job.width, lanes, divide_up(block.count, kPerWord<Word>), Left<Word>{v_.data, 1, v_.stride}, weights_,
                out_.at(lane), true);
      }
    }
    out_.store_to(tile, job.out, [&](int64_t lane) { return sums_[lane] > 0 ? 1 / sums_[lane] : 0; });
    if (!job.log_sums) return;
    for (int64_t lane = 0; lane < tile.count; ++lane) tile.log_sum(lane) = peaks_[lane] + __builtin_log2f(sums_[lane]);
  }

 private:
  // The online softmax: turns one vector's scores into weights, and rescales what earlier blocks added.
  void soften(const KeyBlock& block, int64_t lane, int64_t column) const {
    const Grid<float> scores = scores_.from(0, column), out = out_.at(lane);
    const int64_t count = block.count, width = out_.height;
    const float scale = scale_;
    block.mask(scores, lane);
    Floats even = load(scores[count - 1]), odd = even;
    for (int64_t j = 0; j + 1 < count; j += 2)
      even = larger(even, load(scores[j])), odd = larger(odd, load(scores[j + 1]));
    const Floats before = load(peaks_ + lane), peak = larger(before, larger(even, odd) * scale);
    const Floats fade = exp2(before - peak);

    Floats total = load(sums_ + lane) * fade;
    lay_keys(weights_.from(0, column), count, [&](int64_t j) {
      const Floats weight = exp2<kIsPair<Word> ? 4 : 6>(load(scores[j]) * scale - peak);
      total += weight;
      return weight;
    });
    store(peaks_ + lane, peak);
    store(sums_ + lane, total);
    if (largest(peak - before) == 0) return;
    for (int64_t c = 0; c < width; ++c) store(out[c], load(out[c]) * fade);
  }

  int64_t steps_;
  float scale_;
  LanePanels<Word> q_;
  LanePanels<float> out_;
  Grid<Word> k_, v_, weights_;
  Grid<float> scores_;
  float *peaks_, *sums_;
};

// The same queries over a share of a cache's keys, with their results in `parts`.
inline Attention part_of(Attention job, const AttentionParts& parts, int64_t part) {
  const int64_t share = round_up(divide_up(job.keys, parts.count), kKeyBlock), begin = min(part * share, job.keys);
  const int64_t rows = job.queries * job.heads;
  job.keys = min(share, job.keys - begin);
  job.slots += begin, job.first += begin, job.end += begin;
  job.out = {{parts.out + part * rows * job.width}, job.heads * job.width, job.width};
  job.log_sums = parts.log_sums + part * rows;
  return job;
}

// Each part counts in proportion to its sum of weights.
inline void merge_parts(const Attention& job, const AttentionParts& parts) {
  const int64_t rows = job.queries * job.heads;
  parallel_rows(rows, job.width, [=](int64_t row) {
    float* const shares = parts.log_sums + row;
    float peak = shares[0], total = 0;
    for (int64_t p = 1; p < parts.count; ++p) peak = shares[p * rows] > peak ? shares[p * rows] : peak;
    for (int64_t p = 0; p < parts.count; ++p) total += shares[p * rows] = exp2(splat(shares[p * rows] - peak))[0];
    const Row out = job.out.at(row / job.heads, row % job.heads);
    each_vector(job.width, [=](int64_t c, int64_t n) {
      Floats mixed{};
      for (int64_t p = 0; p < parts.count; ++p)
        mixed += load(parts.out + (p * rows + row) * job.width + c, n) * shares[p * rows];
      store(out + c, mixed * (1 / total), n);
    });
  });
}

template <class Word>
void attend(const Attention& job, const AttentionParts& parts) {
  // Tiles shrink, down to one panel, until every thread has several.
  const int64_t lanes = job.queries * job.heads / job.kv_heads, splits = job.kv_heads * parts.count;
  const int64_t size = min(kMostLanes, round_up(divide_up(lanes * splits, 2 * thread_count()), kPanel));
  const int64_t tiles = divide_up(lanes, size);
  parallel(tiles * splits, [&](int64_t item) {
    const int64_t begin = (tiles - 1 - item % tiles) * size;  // late queries see most keys, so they go first
    const Attention part = parts.count > 1 ? part_of(job, parts, item / tiles / job.kv_heads) : job;
    Scratch::place<Attender<Word>>(job).run({part, item / tiles % job.kv_heads, begin, min(size, lanes - begin)});
  });
  if (parts.count > 1) merge_parts(job, parts);
}

}  // namespace dochop::cpu::DOCHOP_ISA
