// Linear layers on packed weights, from one row (bound by memory) to thousands (bound by arithmetic).
#pragma once

#include "ops/cpu/product.h"

namespace dochop::cpu::DOCHOP_ISA {

template <class Word>
struct Panels {
  explicit Panels(Packed packed)
      : data(static_cast<Word*>(packed.data)),
        count(divide_up(packed.outputs, kPanel)),
        steps(divide_up(packed.inputs, kPerWord<Word>)) {}

  Grid<Word> at(int64_t panel, int64_t step = 0) const { return {data + (panel * steps + step) * kPanel, kPanel}; }

  Word* data;
  int64_t count, steps;
};

// Fills every panel's words for the inputs [first, first + count), from rows of all the outputs.
template <class Word>
void pack_inputs(Rows source, int64_t first, int64_t count, Packed out) {
  const Panels<Word> panels(out);
  for (int64_t p = 0; p < panels.count; ++p) {
    lay_down(panels.at(p, first / kPerWord<Word>), kPanel, count, out.outputs - p * kPanel,
             [&](int64_t i) { return source[i] + p * kPanel; });
  }
}

template <class Word>
void pack(Rows source, bool transposed, Packed out) {
  if (transposed) {
    constexpr int64_t kBatch = 16;
    return parallel(divide_up(out.inputs, kBatch), [&](int64_t item) {
      const int64_t first = item * kBatch;
      pack_inputs<Word>({source[first], source.stride}, first, min(kBatch, out.inputs - first), out);
    });
  }
  const Panels<Word> panels(out);
  parallel_rows(panels.count, kPanel * out.inputs, [&](int64_t p) {
    lay_across(panels.at(p), kPanel, out.outputs - p * kPanel, out.inputs,
               [&](int64_t i) { return source[p * kPanel + i]; });
  });
}

template <class Word>
void transpose_packed(Packed source, Packed out) {
  const Panels<Word> panels(source);
  const int64_t stride = round_up(panels.steps, kLanes) | kLanes;
  parallel_rows(panels.count, kPanel * source.inputs, [&](int64_t p) {
    const Grid<Word> plain{static_cast<Word*>(thread_buffer(kPanel * stride * 4)), stride};
    read_across(panels.at(p), kPanel, panels.steps,
                [&](int64_t i, int64_t step, Words words) { write(plain[i] + step, words); });
    pack_inputs<Word>({{plain.data, source.half}, stride * kPerWord<Word>}, p * kPanel,
                      min(kPanel, source.outputs - p * kPanel), out);
  });
}

template <class Word>
void unpack_rows(Packed source, const int64_t* rows, int64_t count, float* out) {
  const Panels<uint32_t> words({source.data, false, source.outputs, Panels<Word>(source).steps});
  parallel_rows(count, source.inputs, [&](int64_t i) {
    const Grid<uint32_t> column = words.at(rows[i] / kPanel).from(0, rows[i] % kPanel);
    for (int64_t c = 0; c < source.inputs; ++c) {
      const uint32_t word = *column[c / kPerWord<Word>];
      write(out + i * source.inputs + c, !kIsPair<Word> ? word : c % 2 ? word & 0xffff0000 : word << 16);
    }
  });
}

// A thread takes a block of rows and a share of the panels. Its rows stay in L2 while the panels stream past.
template <class Word>
class Multiplier {
 public:
  explicit Multiplier(const Matmul& job)
      : job_(job),
        weight_(job.weight),
        side_(job.side_weight),
        blocks_(divide_up(job.rows, kBlockRows)),
        block_rows_(divide_up(job.rows, blocks_)),
        shares_(weight_.count * weight_.steps * job.rows < kSerialWork ? 1 : min(thread_count(), weight_.count)),
        slices_(divide_up(weight_.steps, max(kSliceSteps, kBlockRows * kSliceSteps / block_rows_ / 2))),
        slice_steps_(divide_up(weight_.steps, slices_)) {}

  void run() const {
    parallel(blocks_ * shares_, [&](int64_t item) {
      const int64_t row = item / shares_ * block_rows_, share = item % shares_;
      multiply(row, min(block_rows_, job_.rows - row), weight_.count * share / shares_,
               weight_.count * (share + 1) / shares_);
    });
  }

 private:
  using Input = Operand<Word>;
  static constexpr int64_t kInputsPerStep = kPerWord<Word> / kPerWord<Input>;
  static constexpr int64_t kBlockRows = 144, kSliceSteps = 768 / kInputsPerStep;  // 432 KB of staged rows
  static constexpr int64_t kSerialWork = 256;
  static constexpr int64_t kPrefetchBytes = 8192;

  struct Buffers {
    Grid<Input> x, side_x;
    Grid<float> sums;

    Buffers(Scratch& scratch, const Multiplier& m) {
      // An odd number of cache lines a row, or a tile's rows would compete for one cache set.
      const auto staged = [&](int64_t steps) {
        const int64_t stride = round_up(steps * kInputsPerStep, 16) | 16;
        return Grid<Input>{scratch.take<Input>(m.block_rows_ * stride), stride};
      };
      x = staged(m.slice_steps_);
      side_x = staged(m.side_.steps);
      const int64_t live_panels = m.slices_ > 1 ? divide_up(m.weight_.count, m.shares_) : 1;
      sums = {scratch.take<float>(live_panels * m.block_rows_ * kPanel), kPanel};
    }
  };

  static Left<Input> stage(Grid<Input> out, Rows x, int64_t row, int64_t rows, int64_t column, int64_t width) {
    lay_along(out, rows, width, [&](int64_t i) { return x[row + i] + column; });
    return {out.data, out.stride, 1};
  }

  void multiply(int64_t row, int64_t rows, int64_t first_panel, int64_t end_panel) const {
    const auto buffers = Scratch::place<Buffers>(*this);
    const auto side_x = stage(buffers.side_x, job_.side_x, row, side_.data ? rows : 0, 0, job_.side_weight.inputs);
    const int64_t tiles = divide_up(rows, kTileRows);

    for (int64_t step = 0; step < weight_.steps; step += slice_steps_) {
      const int64_t steps = min(slice_steps_, weight_.steps - step), column = step * kPerWord<Word>;
      const auto x =
          stage(buffers.x, job_.x, row, rows, column, min(steps * kPerWord<Word>, job_.weight.inputs - column));
      for (int64_t p = first_panel; p < end_panel; ++p) {
        const Grid<float> sums = buffers.sums.from(slices_ > 1 ? (p - first_panel) * rows : 0, 0);
        // One tile reads the weights just behind the prefetcher; several share out fetching the next panel.
        const char* ahead = tiles == 1 ? reinterpret_cast<const char*>(weight_.at(p, step).data) + kPrefetchBytes
                                       : reinterpret_cast<const char*>(weight_.at(p + 1, step).data);
        product(rows, kPanel, steps, x, weight_.at(p, step), sums, step > 0, {ahead, divide_up(kPanel * 4, tiles)});
        if (step + steps < weight_.steps) continue;
        if (side_.data) {
          product(rows, kPanel, side_.steps, side_x, side_.at(p), sums, true,
                  {reinterpret_cast<const char*>(side_.at(p + 1).data), divide_up(kPanel * 4, tiles)});
        }
        finish(sums, row, rows, p * kPanel);
      }
    }
  }

  void finish(Grid<float> sums, int64_t row, int64_t rows, int64_t column) const {
    const Matmul job = job_;  // a local copy stays in registers across the stores
    for (int64_t i = 0; i < rows; ++i) {
      each_vector(min(kPanel, job.weight.outputs - column), [&](int64_t c, int64_t n) {
        Floats y = load(sums[i] + c);
        if (job.bias) y += load(job.bias + column + c, n);
        if (job.gelu) y = gelu(y);
        if (job.residual) y += load(job.residual[row + i] + (column + c), n);
        store(job.out[row + i] + (column + c), y, n);
      });
    }
  }

  const Matmul& job_;
  const Panels<Word> weight_, side_;
  const int64_t blocks_, block_rows_, shares_, slices_, slice_steps_;
};

}  // namespace dochop::cpu::DOCHOP_ISA
