// Flash-style attention in which each key is seen by one interval of queries, forward and backward.
// Scores are held as [key][query], a query to a lane: softmax then needs no sum across lanes, and a mask is two
// comparisons. The query heads that share a key head are consecutive lanes, so each key is read once for them all.
#pragma once

#include "ops/cpu/product.h"

namespace dochop::cpu::DOCHOP_ISA {

constexpr int64_t kKeyBlock = 64;
constexpr int64_t kMostLanes = 256;
constexpr int64_t kFetchedKeys = 7;  // before each of a block's dozen tiles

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
      : tile(queries), begin(first_key), count(min(kKeyBlock, tile.job.keys - begin)) {
    // Lane numbers are exact as floats, which have the reductions.
    Floats least_first = splat(kInfinity), least_end = least_first, most_first{}, most_end{};
    const int32_t group = tile.group(), offset = tile.begin;
    each_vector(count, [&](int64_t j, int64_t n) {
      const Ints firsts = read<Ints>(tile.job.first + begin + j, 4 * n) * group - offset;
      const Ints ends = read<Ints>(tile.job.end + begin + j, 4 * n) * group - offset;
      write(first + j, firsts), write(end + j, ends);
      const Floats from = __builtin_convertvector(firsts, Floats), to = __builtin_convertvector(ends, Floats);
      least_first = -larger(-least_first, -keep(from, n, kInfinity)), most_first = larger(most_first, from);
      least_end = -larger(-least_end, -keep(to, n, kInfinity)), most_end = larger(most_end, to);
    });
    some_begin = max(-largest(-least_first), 0), some_end = min(largest(most_end), tile.count);
    all_begin = largest(most_first), all_end = -largest(-least_end);
  }

  bool unseen() const { return some_begin >= some_end; }

  auto rows(Heads tensor) const {
    const Rows head{tensor.at(0, tile.kv_head), tensor.token_stride};
    return [head, slots = tile.job.slots, key = begin](int64_t j) { return head[slots ? slots[key + j] : key + j]; };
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
  int64_t some_begin, some_end;  // the lanes that see some key
  int64_t all_begin, all_end;    // those that see every key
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
      lay_along(k_, block.count, job.width, block.rows(job.k));
      lay_down(v_, v_.stride, block.count, job.width, block.rows(job.v));
      // A cache's rows are cold, and may be scattered. The next block's arrive a few at a time, behind the arithmetic.
      int64_t fetched = block.count;
      const int64_t last = job.slots ? min(2 * kKeyBlock, job.keys - key) : 0;
      const auto fetch = [&, k = block.rows(job.k), v = block.rows(job.v)] {
        const int64_t from = fetched, end = fetched = min(from + kFetchedKeys, last);
        for (int64_t j = from; j < end; ++j) prefetch(k(j), job.width), prefetch(v(j), job.width);
      };
      for (int64_t lane = block.some_begin / kLanes * kLanes, lanes; lane < block.some_end; lane += lanes) {
        lanes = min(kPanel - lane % kPanel, round_up(block.some_end - lane, kLanes));
        product(block.count, lanes, steps_, Left<Word>{k_.data, k_.stride, 1}, q_.at(lane), scores_, false, {}, fetch);
        for (int64_t v = 0; v < lanes; v += kLanes) soften(block, lane + v, v);
        product(job.width, lanes, divide_up(block.count, kPerWord<Word>), Left<Word>{v_.data, 1, v_.stride}, weights_,
                out_.at(lane), true, {}, fetch);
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
