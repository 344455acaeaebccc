// The one matrix product under the linear layers, attention and the delta rule, and the layouts that it reads.
#pragma once

#include <type_traits>

#include "ops/cpu/simd.h"

namespace dochop::cpu::DOCHOP_ISA {

// Products advance one 32-bit word a step: a float, or a Pair of consecutive bfloat16 values.
enum class Pair : uint32_t {};
template <class Word>
constexpr bool kIsPair = std::is_same_v<Word, Pair>;
template <class Word>
constexpr int kPerWord = kIsPair<Word> ? 2 : 1;

// What activations become before they meet weights of type Word.
template <class Word>
using Operand = std::conditional_t<kNativeHalf, Word, float>;

// A tile of the result lives in registers: kTileRows × 2 vectors of AVX-512's 32, or of the others' 16.
constexpr int kPanel = 2 * kLanes;
constexpr int kTileRows = kLanes == 16 ? 12 : 6;

// The left operand: the word of row r at step s is data[r · row + s · step].
template <class Word>
struct Left {
  const Word* data;
  int64_t row, step;
};

// Rows of consecutive words: the right operand (a row a step), or the result.
template <class Word>
struct Grid {
  Word* data;
  int64_t stride;

  Word* operator[](int64_t row) const { return data + row * stride; }
  Grid from(int64_t row, int64_t column) const { return {data + row * stride + column, stride}; }
};

// Memory to pull into cache as the product runs, `stride` bytes a step.
struct Prefetch {
  const char* next = nullptr;
  int64_t stride = 0;
};

// The second value of each Pair, as a float's bits.
inline Words high_halves(Words words) {
#if defined(__AVX2__) && !defined(__AVX512F__)
  // A tile leaves no register for a mask. With one, a sum lives on the stack, and products take nearly twice as long.
  return Words(_mm256_srli_si256(__m256i(words), 2)) << 16;
#else
  return words & 0xffff0000;
#endif
}

template <int Height, int Vectors, class A, class B>
void tile(int64_t steps, Left<A> a, Grid<B> b, Grid<float> c, bool accumulate, Prefetch ahead) {
  Floats sums[Height][Vectors];
#pragma GCC unroll 24
  for (int i = 0; i < Height * Vectors; ++i) {
    sums[i / Vectors][i % Vectors] = accumulate ? load(c[i / Vectors] + i % Vectors * kLanes) : Floats{};
  }
  for (; steps > 0; --steps, b.data += b.stride, ahead.next += ahead.stride) {
    __builtin_prefetch(ahead.next, 0, 2);
    if constexpr (kPanel * 4 > 64) __builtin_prefetch(ahead.next + 64, 0, 2);
    // A Pair that meets floats takes two passes, one for each of its halves.
#pragma GCC unroll 2
    for (int half = 0; half < kPerWord<B> / kPerWord<A>; ++half, a.data += a.step) {
      Words right[Vectors];
#pragma GCC unroll 2
      for (int v = 0; v < Vectors; ++v) {
        right[v] = read<Words>(b.data + v * kLanes);
        if constexpr (kIsPair<B> && !kIsPair<A>) right[v] = half == 0 ? right[v] << 16 : high_halves(right[v]);
      }
#pragma GCC unroll 24
      for (int i = 0; i < Height * Vectors; ++i) {
        Floats& total = sums[i / Vectors][i % Vectors];
        const A left = a.data[i / Vectors * a.row];
        if constexpr (!kIsPair<A>) total += left * Floats(right[i % Vectors]);
#ifdef __AVX512BF16__
        else total = _mm512_dpbf16_ps(total, __m512bh(Words{} + uint32_t(left)), __m512bh(right[i % Vectors]));
#endif
      }
    }
  }
#pragma GCC unroll 24
  for (int i = 0; i < Height * Vectors; ++i)
    store(c[i / Vectors] + i % Vectors * kLanes, sums[i / Vectors][i % Vectors]);
}

struct Nothing {
  void operator()() const {}
};

// c[rows, columns] (+)= a[rows, steps] · b[steps, columns], where `columns` is a whole number of vectors.
// `between` is called before each tile, to prefetch what is too scattered for `ahead`.
template <class A, class B, class Between = Nothing>
[[gnu::noinline]] void product(int64_t rows, int64_t columns, int64_t steps, Left<A> a, Grid<B> b, Grid<float> c,
                               bool accumulate = false, Prefetch ahead = {}, const Between& between = {}) {
  using Tile = decltype(&tile<1, 1, A, B>);
  struct Table {
    Tile narrow[kTileRows], wide[kTileRows];
  };
  static constexpr Table kTiles = []<size_t... I>(std::index_sequence<I...>) {
    return Table{{tile<I + 1, 1, A, B>...}, {tile<I + 1, 2, A, B>...}};
  }(std::make_index_sequence<kTileRows>{});

  if (!ahead.next) ahead.next = reinterpret_cast<const char*>(b.data);
  // Tiles of even height: a short last one would have too few sums to hide the multiplier's latency.
  const int64_t tiles = divide_up(rows, kTileRows), height = rows / tiles, taller = rows % tiles;
  for (int64_t column = 0; column < columns; column += kPanel) {
    const Tile* by_height = columns - column > kLanes ? kTiles.wide : kTiles.narrow;
    for (int64_t t = 0, row = 0; t < tiles; row += height + (t++ < taller)) {
      between();
      by_height[height + (t < taller) - 1](steps, {a.data + row * a.row, a.row, a.step}, b.from(0, column),
                                           c.from(row, column), accumulate, ahead);
      ahead.next += ahead.stride * steps;
    }
  }
}

// Lane i of the result holds low[i] and high[i], as bfloat16.
inline Words pairs(Floats low, Floats high) {
#ifdef __AVX512BF16__
  const Words order = Words(lane_numbers()) * 0x10001 + 0x100000;
  return Words(_mm512_permutexvar_epi16(__m512i(order), __m512i(_mm512_cvtne2ps_pbh(high, low))));
#else
  return Words(widen(narrow(low))) >> 16 | Words(widen(narrow(high)));
#endif
}

// One vector of words from a row that has `count` values left.
template <class Word>
inline Words load_words(Row row, int64_t count) {
  if constexpr (!kIsPair<Word>) return Words(load(row, count));
  if (row.half) return read<Words>(row.data, count * 2);
  const Floats low = load(row, count), high = load(row + kLanes, count - kLanes);
#ifdef __AVX512BF16__
  return Words(_mm512_cvtne2ps_pbh(high, low));
#else
  const Halves halves[] = {narrow(low), narrow(high)};
  return read<Words>(halves);
#endif
}

inline void transpose(Words (&block)[kLanes]) {
  // Interleaving the first half of the rows with the second, log2(kLanes) times over, transposes them.
  const auto interleave = []<size_t... Lane>(Words a, Words b, Words* out, std::index_sequence<Lane...>) {
    out[0] = Words{(Lane % 2 ? b[Lane / 2] : a[Lane / 2])...};
    out[1] = Words{(Lane % 2 ? b[(kLanes + Lane) / 2] : a[(kLanes + Lane) / 2])...};
  };
#pragma GCC unroll 4
  for (int round = 0; round < __builtin_ctz(kLanes); ++round) {
    Words mixed[kLanes];
#pragma GCC unroll 8
    for (int i = 0; i < kLanes / 2; ++i) interleave(block[i], block[i + kLanes / 2], mixed + 2 * i, kEachLane);
#pragma GCC unroll 16
    for (int i = 0; i < kLanes; ++i) block[i] = mixed[i];
  }
}

// The three layouts below pad with zeros to whole vectors. `row(i)` gives the source's i-th row.

// out[i][step] = the words of row i.
template <class Word, class RowAt>
[[gnu::noinline]] void lay_along(Grid<Word> out, int64_t rows, int64_t width, RowAt row) {
  constexpr int64_t kValues = kLanes * kPerWord<Word>;
  for (int64_t i = 0; i < rows; ++i) {
    const Row source = row(i);
    Word* target = out[i];
    int64_t c = 0;
    for (; c + kValues <= width; c += kValues, target += kLanes) write(target, load_words<Word>(source + c, kValues));
    if (c < width) write(target, load_words<Word>(source + c, width - c));
  }
}

// out[step][i] = the words of row i, for i below `columns`.
template <class Word, class RowAt>
inline void lay_across(Grid<Word> out, int64_t columns, int64_t rows, int64_t width, const RowAt& row) {
  const int64_t steps = divide_up(width, kPerWord<Word>);
  for (int64_t first = 0; first < columns; first += kLanes) {
    Row sources[kLanes];
    for (int i = 0; i < min(kLanes, rows - first); ++i) sources[i] = row(first + i);
    for (int64_t step = 0; step < steps; step += kLanes) {
      const int64_t c = step * kPerWord<Word>;
      Words block[kLanes];
      for (int i = 0; i < kLanes; ++i)
        block[i] = first + i < rows ? load_words<Word>(sources[i] + c, width - c) : Words{};
      transpose(block);
      for (int i = 0; i < min(kLanes, steps - step); ++i) write(out[step + i] + first, block[i]);
    }
  }
}

// Pairs up two vectors' worth of bfloat16 values from each of two rows, without widening them.
inline void zip_halves(Pair* out, Row low, Row high) {
  using Values [[gnu::vector_size(kLanes * 4)]] = uint16_t;
  const auto a = read<Values>(low.data), b = read<Values>(high.data);
  [&]<size_t... I>(std::index_sequence<I...>) {
    write(out, __builtin_shufflevector(a, b, (I / 2 + I % 2 * kPanel)...));
    write(out + kLanes, __builtin_shufflevector(a, b, (kLanes + I / 2 + I % 2 * kPanel)...));
  }(std::make_index_sequence<kPanel>{});
}

// out[step][c] = column c of the step's row or pair of rows, for c below `columns`.
template <class Word, class RowAt>
[[gnu::noinline]] void lay_down(Grid<Word> out, int64_t columns, int64_t rows, int64_t width, RowAt row) {
  const int64_t whole = min(columns, width) / kPanel * kPanel;
  for (int64_t i = 0; i < rows; i += kPerWord<Word>) {
    const bool paired = kIsPair<Word> && i + 1 < rows;
    const Row low = row(i), high = paired ? row(i + 1) : low;
    Word* target = out[i / kPerWord<Word>];
    int64_t c = 0;
    if constexpr (kIsPair<Word>) {
      for (; paired && low.half && c < whole; c += kPanel) zip_halves(target + c, low + c, high + c);
    }
    for (; c < columns; c += kLanes) {
      const Floats values = load(low + c, width - c);
      write(target + c, kIsPair<Word> ? pairs(values, paired ? load(high + c, width - c) : Floats{}) : Words(values));
    }
  }
}

// The reverse of lay_across: work(i, step, words) receives the words of column i, a vector at a time.
template <class Word, class Work>
inline void read_across(Grid<Word> in, int64_t columns, int64_t steps, const Work& work) {
  for (int64_t first = 0; first < columns; first += kLanes) {
    for (int64_t step = 0; step < steps; step += kLanes) {
      Words block[kLanes];
      for (int i = 0; i < kLanes; ++i) block[i] = step + i < steps ? read<Words>(in[step + i] + first) : Words{};
      transpose(block);
      for (int i = 0; i < min(kLanes, columns - first); ++i) work(first + i, step, block[i]);
    }
  }
}

}  // namespace dochop::cpu::DOCHOP_ISA
