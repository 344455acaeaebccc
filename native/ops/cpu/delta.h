// The gated delta rule in its chunked form, forward and backward. A decode step is a chunk of one token.
//
// In a chunk with incoming state S, let c be the running sum of the log decays, D[i][j] = exp(c[i] - c[j]) for j ≤ i,
// M = (K·Kᵀ)∘D below the diagonal, and P = (Q·Kᵀ)∘D. Then, with exp(c) and β scaling rows:
//   E = V - exp(c) K·S - M·N    the errors, found row by row together with the writes N = β E
//   O = exp(c) Q·S + P·N
//   S' = exp(c[last]) S + (D[last] K)ᵀ·N
#pragma once

#include "ops/cpu/product.h"

namespace dochop::cpu::DOCHOP_ISA {

using Block = Grid<float>;

inline Left<float> as_is(Block block) { return {block.data, block.stride, 1}; }
inline Left<float> flipped(Block block) { return {block.data, 1, block.stride}; }

inline void scale_row(float* out, const float* x, float factor, int64_t width) {
  for (int64_t c = 0; c < width; c += kLanes) store(out + c, load(x + c) * factor);
}

inline void add_row(float* out, const float* x, float factor, int64_t width) {
  for (int64_t c = 0; c < width; c += kLanes) store(out + c, load(out + c) + load(x + c) * factor);
}

inline void copy_row(Row out, Row x, int64_t width) {
  for (int64_t c = 0; c < width; c += kLanes) store(out + c, load(x + c));
}

inline void flip(Block out, Block in, int64_t rows, int64_t width) {
  lay_across(out, round_up(rows, kLanes), rows, width, [=](int64_t i) { return Row{in[i]}; });
}

// Runs one value head through every chunk.
class DeltaHead {
 public:
  DeltaHead(Scratch& scratch, const Delta& job, int64_t head)
      : job_(job),
        head_(head),
        key_width_(job.key_width),
        value_width_(job.value_width),
        state_size_(key_width_ * value_width_),
        states_(scratch.take<float>((job.chunk_count + 1) * state_size_)),
        qk_(take(scratch, 2 * kDeltaChunk, key_width_)),
        k_flipped_(take(scratch, key_width_, kDeltaChunk)),
        k_faded_(take(scratch, kDeltaChunk, key_width_)),
        overlaps_(take(scratch, 2 * kDeltaChunk, kDeltaChunk)),
        decays_(take(scratch, kDeltaChunk, kDeltaChunk)),
        reads_(take(scratch, 2 * kDeltaChunk, value_width_)),
        writes_(take(scratch, kDeltaChunk, value_width_)) {}

  // With a null `out`, only finds the states.
  void forward(Heads out) {
    for (int64_t index = 0; index < job_.chunk_count; ++index) {
      solve(index);
      const Block state = state_after(index);
      scale_row(state.data, before_.data, fades_[count_ - 1], state_size_);
      product(key_width_, value_width_, count_, flipped(k_faded_), writes_, state, true);
      if (!out.first.data) continue;
      for (int64_t i = 0; i < count_; ++i) scale_row(reads_[i], reads_[i], fades_[i], value_width_);
      product(count_, value_width_, count_, as_is(overlaps_), writes_, reads_, true);
      for (int64_t i = 0; i < count_; ++i) copy_row(out.at(begin_ + i, head_), {reads_[i]}, value_width_);
    }
  }

 protected:
  static Block take(Scratch& scratch, int64_t rows, int64_t width) {
    return {scratch.take<float>(rows * width), width};
  }

  int64_t gate_index(int64_t i) const { return (begin_ + i) * job_.value_heads + head_; }
  Block keys() const { return qk_.from(count_, 0); }
  Block errors() const { return reads_.from(count_, 0); }

  Block state_after(int64_t index) const {
    float* kept = job_.chunks[index].final;
    return {kept ? kept + head_ * state_size_ : states_ + index * state_size_, value_width_};
  }

  Block state_before(const DeltaChunk& chunk) const {
    if (chunk.parent >= 0) return state_after(chunk.parent);
    if (chunk.initial) return {const_cast<float*>(chunk.initial) + head_ * state_size_, value_width_};
    float* zeros = states_ + job_.chunk_count * state_size_;
    __builtin_memset(zeros, 0, state_size_ * 4);
    return {zeros, value_width_};
  }

  // Leaves [Q; K] in qk_, [P; M] in overlaps_, [Q·S; E] in reads_ and N in writes_.
  void solve(int64_t index) {
    const DeltaChunk& chunk = job_.chunks[index];
    begin_ = chunk.begin, count_ = chunk.count, before_ = state_before(chunk);
    load_queries_and_keys();
    find_decays();
    flip(k_flipped_, keys(), count_, key_width_);
    product(2 * count_, round_up(count_, kLanes), key_width_, as_is(qk_), k_flipped_, overlaps_);
    apply_decays(overlaps_);
    product(2 * count_, value_width_, key_width_, as_is(qk_), before_, reads_, false,
            {reinterpret_cast<const char*>(before_.data), kPanel * 4});
    for (int64_t i = 0; i < count_; ++i) {
      float* error = errors()[i];
      scale_row(error, error, fades_[i], value_width_);
      product(1, value_width_, i, as_is(overlaps_.from(count_ + i, 0)), writes_, Block{error, 0}, true);
      const Row v = job_.in.v.at(begin_ + i, head_);
      for (int64_t c = 0; c < value_width_; c += kLanes) store(error + c, load(v + c) - load(error + c));
      scale_row(writes_[i], error, job_.in.beta[gate_index(i)], value_width_);
      scale_row(k_faded_[i], keys()[i], decays_[count_ - 1][i], key_width_);
    }
  }

  // Multiplies the upper half of `pair` by D, and the lower half by D without its diagonal.
  void apply_decays(Block pair) const {
    for (int64_t i = 0; i < count_; ++i) {
      for (int64_t j = 0; j < count_; j += kLanes) {
        store(pair[i] + j, load(pair[i] + j) * load(decays_[i] + j));
        store(pair[count_ + i] + j, keep(load(pair[count_ + i] + j) * load(decays_[i] + j), i - j));
      }
    }
  }

  const Delta& job_;
  const int64_t head_, key_width_, value_width_, state_size_;
  float* const states_;
  const Block qk_, k_flipped_, k_faded_, overlaps_, decays_, reads_, writes_;

  // The chunk in hand.
  int64_t begin_ = 0, count_ = 0;
  Block before_{};
  float fades_[kDeltaChunk];       // exp(c)
  float scales_[2 * kDeltaChunk];  // what each row of qk_ was multiplied by

 private:
  // Both get length 1, and queries are then divided by √width.
  void load_queries_and_keys() {
    const int64_t key_head = head_ / (job_.value_heads / job_.key_heads);
    for (int64_t i = 0; i < 2 * count_; ++i) {
      const Row row{qk_[i]};
      copy_row(row, (i < count_ ? job_.in.q : job_.in.k).at(begin_ + i % count_, key_head), key_width_);
      scales_[i] = 1 / __builtin_sqrtf((dot(row, row, key_width_) + 1e-6f) * (i < count_ ? key_width_ : 1));
      scale_row(qk_[i], qk_[i], scales_[i], key_width_);
    }
  }

  // By products, which lose nothing to cancellation as differences of c would.
  void find_decays() {
    for (int64_t i = 0; i < count_; ++i) {
      const float decay = __builtin_expf(job_.in.log_decay[gate_index(i)]);
      if (i == 0) __builtin_memset(decays_[0], 0, kDeltaChunk * 4);
      else scale_row(decays_[i], decays_[i - 1], decay, kDeltaChunk);
      decays_[i][i] = 1;
      fades_[i] = i == 0 ? decay : fades_[i - 1] * decay;
    }
  }
};

class DeltaHeadBackward : DeltaHead {
 public:
  DeltaHeadBackward(Scratch& scratch, const Delta& job, int64_t head)
      : DeltaHead(scratch, job, head),
        d_states_(scratch.take<float>(job.chunk_count * state_size_)),
        d_reads_(take(scratch, 2 * kDeltaChunk, value_width_)),
        d_overlaps_(take(scratch, 2 * kDeltaChunk, kDeltaChunk)),
        d_qk_(take(scratch, 2 * kDeltaChunk, key_width_)),
        d_written_(take(scratch, kDeltaChunk, key_width_)),
        writes_flipped_(take(scratch, value_width_, kDeltaChunk)),
        state_flipped_(take(scratch, value_width_, key_width_)) {}

  // Children come after their parents, so in reverse order a state's gradient is whole before it is used.
  void backward(Heads d_out, const DeltaTensors& d_in) {
    forward({});
    __builtin_memset(d_states_, 0, job_.chunk_count * state_size_ * 4);
    for (int64_t index = job_.chunk_count - 1; index >= 0; --index) {
      solve(index);
      const Block d_after{d_states_ + index * state_size_, value_width_};
      differentiate_values(d_out, d_after, d_in);
      differentiate_keys(d_after, d_in);
      const int64_t parent = job_.chunks[index].parent;
      if (parent < 0) continue;
      const Block d_before{d_states_ + parent * state_size_, value_width_};
      add_row(d_before.data, d_after.data, fades_[count_ - 1], state_size_);
      product(key_width_, value_width_, 2 * count_, flipped(qk_), d_reads_, d_before, true);
    }
  }

 private:
  // Leaves [dO; -dE] in d_reads_, solving for dE from the last row up.
  void differentiate_values(Heads d_out, Block d_after, const DeltaTensors& d_in) {
    const Block d_writes = d_reads_.from(count_, 0);
    for (int64_t i = 0; i < count_; ++i) copy_row({d_reads_[i]}, d_out.at(begin_ + i, head_), value_width_);
    product(count_, value_width_, count_, flipped(overlaps_), d_reads_, d_writes);
    product(count_, value_width_, key_width_, as_is(k_faded_), d_after, d_writes, true);
    for (int64_t i = count_ - 1; i >= 0; --i) {
      float* row = d_writes[i];
      product(1, value_width_, count_ - 1 - i, flipped(overlaps_.from(count_ + i + 1, i)), d_writes.from(i + 1, 0),
              Block{row, 0}, true);
      d_in.beta[gate_index(i)] = dot({row}, {errors()[i]}, value_width_);
      scale_row(row, row, job_.in.beta[gate_index(i)], value_width_);
      copy_row(d_in.v.at(begin_ + i, head_), {row}, value_width_);
      scale_row(row, row, -1, value_width_);
    }
  }

  // A query or key that reads at time i carries exp(c[i]), and a key that writes carries exp(-c[i]). So dc is each
  // vector's product with its own gradient, added for reads and taken away for writes.
  void differentiate_keys(Block d_after, const DeltaTensors& d_in) {
    flip(writes_flipped_, writes_, count_, value_width_);
    product(2 * count_, round_up(count_, kLanes), value_width_, as_is(d_reads_), writes_flipped_, d_overlaps_);
    apply_decays(d_overlaps_);
    for (int64_t i = 0; i < 2 * count_; ++i) scale_row(d_reads_[i], d_reads_[i], fades_[i % count_], value_width_);
    flip(state_flipped_, before_, key_width_, value_width_);
    product(2 * count_, key_width_, value_width_, as_is(d_reads_), state_flipped_, d_qk_);
    product(2 * count_, key_width_, count_, as_is(d_overlaps_), keys(), d_qk_, true);

    flip(state_flipped_, d_after, key_width_, value_width_);
    product(count_, key_width_, value_width_, as_is(writes_), state_flipped_, d_written_);
    float d_decay = fades_[count_ - 1] * dot({before_.data}, {d_after.data}, state_size_);
    for (int64_t i = 0; i < count_; ++i) {
      scale_row(d_written_[i], d_written_[i], decays_[count_ - 1][i], key_width_);
      d_decay += dot({keys()[i]}, {d_written_[i]}, key_width_);
    }
    product(count_, key_width_, 2 * count_, flipped(d_overlaps_), qk_, d_written_, true);

    for (int64_t i = count_ - 1; i >= 0; --i) {
      const int64_t k = count_ + i;
      const float as_query = dot({qk_[i]}, {d_qk_[i]}, key_width_), as_reader = dot({qk_[k]}, {d_qk_[k]}, key_width_);
      const float as_writer = dot({qk_[k]}, {d_written_[i]}, key_width_);
      d_in.log_decay[gate_index(i)] = d_decay += as_query + as_reader - as_writer;
      add_row(d_qk_[k], d_written_[i], 1, key_width_);
      undo_scaling(i, as_query * key_width_, d_in.q);
      undo_scaling(k, as_reader + as_writer, d_in.k);
    }
  }

  // A normalised vector's gradient loses its part along that vector.
  void undo_scaling(int64_t row, float along, Heads out) const {
    add_row(d_qk_[row], qk_[row], -along, key_width_);
    scale_row(d_qk_[row], d_qk_[row], scales_[row], key_width_);
    copy_row(out.at(begin_ + row % count_, head_), {d_qk_[row]}, key_width_);
  }

  float* const d_states_;
  const Block d_reads_, d_overlaps_, d_qk_, d_written_, writes_flipped_, state_flipped_;
};

inline void delta(const Delta& job, Heads out) {
  parallel(job.value_heads, [&](int64_t head) { Scratch::place<DeltaHead>(job, head).forward(out); });
}

inline void delta_backward(const Delta& job, Heads d_out, const DeltaTensors& d_in) {
  parallel(job.value_heads, [&](int64_t head) { Scratch::place<DeltaHeadBackward>(job, head).backward(d_out, d_in); });
}

}  // namespace dochop::cpu::DOCHOP_ISA
