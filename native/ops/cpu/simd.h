// Vectors as wide as the instruction set being compiled for, and the arithmetic that the kernels share.
#pragma once

#include <utility>

#include "ops/cpu/kernels.h"

#ifdef __AVX2__
#include <immintrin.h>
#endif

namespace dochop::cpu::DOCHOP_ISA {

#if defined(__AVX512F__)
constexpr int kLanes = 16;
#elif defined(__AVX2__)
constexpr int kLanes = 8;
#else
constexpr int kLanes = 4;
#endif

#ifdef __AVX512BF16__
constexpr bool kNativeHalf = true;
#else
constexpr bool kNativeHalf = false;
#endif

using Floats [[gnu::vector_size(kLanes * 4)]] = float;
using Ints [[gnu::vector_size(kLanes * 4)]] = int32_t;
using Words [[gnu::vector_size(kLanes * 4)]] = uint32_t;
using Halves [[gnu::vector_size(kLanes * 2)]] = uint16_t;
constexpr auto kEachLane = std::make_index_sequence<kLanes>{};

constexpr float kInfinity = __builtin_inff();
constexpr float kLog2E = 1.4426950408889634f;

// These stand in for <algorithm>: the linker may keep any one copy of a standard template, and that copy could be
// one compiled for instructions that the processor lacks.
constexpr int64_t min(int64_t a, int64_t b) { return a < b ? a : b; }
constexpr int64_t max(int64_t a, int64_t b) { return a > b ? a : b; }
constexpr int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t round_up(int64_t a, int64_t b) { return divide_up(a, b) * b; }

template <class Work>
void parallel(int64_t count, const Work& work) {
  run_parallel(count, [](const void* context, int64_t item) { (*static_cast<const Work*>(context))(item); }, &work);
}

// Rows go out in batches that are worth waking a thread for.
template <class Work>
void parallel_rows(int64_t rows, int64_t width, const Work& work) {
  const int64_t batch = divide_up(16384, width);
  parallel(divide_up(rows, batch), [&](int64_t item) {
    for (int64_t row = item * batch; row < min(rows, (item + 1) * batch); ++row) work(row);
  });
}

// Calls work(column, count) on each vector of a row. Only the last can be short, so the others inline a constant.
template <class Work>
[[gnu::always_inline, gnu::flatten]] inline void each_vector(int64_t width, const Work& work) {
  int64_t column = 0;
  for (; column + kLanes <= width; column += kLanes) work(column, kLanes);
  if (column < width) work(column, width - column);
}

// Hands out pieces of the thread's buffer.
class Scratch {
 public:
  // `Buffers` takes its pieces in its constructor, which runs twice: to measure them, then to place them.
  template <class Buffers, class... Arguments>
  static Buffers place(const Arguments&... arguments) {
    Scratch scratch;
    [[maybe_unused]] const Buffers measured(scratch, arguments...);
    scratch.next_ = reinterpret_cast<uintptr_t>(thread_buffer(scratch.next_));
    return Buffers(scratch, arguments...);
  }

  template <class T>
  T* take(int64_t count) {
    T* piece = reinterpret_cast<T*>(next_);
    next_ += round_up(count * sizeof(T), 64);
    return piece;
  }

 private:
  uintptr_t next_ = 0;
};

// Reads `bytes` bytes, at most a whole vector; the rest is zero.
template <class Vector>
inline Vector read(const void* source, int64_t bytes = sizeof(Vector)) {
  Vector vector{};
  if (bytes >= int64_t{sizeof(Vector)}) [[likely]] {
    __builtin_memcpy(&vector, source, sizeof(Vector));
    return vector;
  }
  Vector partial{};
  if (bytes > 0) __builtin_memcpy(&partial, source, bytes);
  return partial;
}

template <class Vector>
inline void write(void* target, Vector vector, int64_t bytes = sizeof(Vector)) {
  if (bytes >= int64_t{sizeof(Vector)}) [[likely]] {
    __builtin_memcpy(target, &vector, sizeof(Vector));
  } else if (bytes > 0) {
    const Vector partial = vector;
    __builtin_memcpy(target, &partial, bytes);
  }
}

inline Floats splat(float value) { return value - Floats{}; }

inline Ints lane_numbers() {
  return []<size_t... Lane>(std::index_sequence<Lane...>) { return Ints{Lane...}; }(kEachLane);
}

inline Floats widen(Halves halves) {
#if defined(__AVX512F__)
  return Floats(Words(_mm512_maskz_cvtepu16_epi32(0xffff, __m256i(halves))) << 16);
#elif defined(__AVX2__)
  return Floats(Words(_mm256_cvtepu16_epi32(__m128i(halves))) << 16);
#else
  return Floats(__builtin_convertvector(halves, Words) << 16);
#endif
}

// Rounds to the nearest bfloat16, ties to even.
inline Halves narrow(Floats values) {
#ifdef __AVX512BF16__
  return Halves(_mm512_cvtneps_pbh(values));
#else
  const Words bits = Words(values);
  return __builtin_convertvector((bits + 0x7fff + (bits >> 16 & 1)) >> 16, Halves);
#endif
}

inline Floats load(const float* source, int64_t count = kLanes) { return read<Floats>(source, count * 4); }
inline void store(float* target, Floats values, int64_t count = kLanes) { write(target, values, count * 4); }

inline Floats load(Row row, int64_t count = kLanes) {
  return row.half ? widen(read<Halves>(row.data, count * 2)) : read<Floats>(row.data, count * 4);
}

inline void store(Row row, Floats values, int64_t count = kLanes) {
  row.half ? write(row.data, narrow(values), count * 2) : write(row.data, values, count * 4);
}

inline void prefetch(Row row, int64_t count) {
  for (char* line = static_cast<char*>(row.data); line < (row + count).data; line += 64) __builtin_prefetch(line, 0, 2);
}

// The first `count` lanes of `values`, then `filler`.
inline Floats keep(Floats values, int64_t count, float filler = 0) {
  return count >= kLanes ? values : (lane_numbers() < int32_t(count) ? values : splat(filler));
}

inline Floats larger(Floats a, Floats b) { return a > b ? a : b; }

template <class Combine>
inline float reduce(Floats values, const Combine& combine) {
  [&]<size_t... Lane>(std::index_sequence<Lane...>) {
    if constexpr (kLanes > 8) values = combine(values, Floats{values[Lane ^ 8]...});
    if constexpr (kLanes > 4) values = combine(values, Floats{values[Lane ^ 4]...});
    values = combine(values, Floats{values[Lane ^ 2]...});
    values = combine(values, Floats{values[Lane ^ 1]...});
  }(kEachLane);
  return values[0];
}

inline float sum(Floats values) {
  return reduce(values, [](Floats a, Floats b) { return a + b; });
}

inline float largest(Floats values) {
  return reduce(values, [](Floats a, Floats b) { return larger(a, b); });
}

inline float dot(Row a, Row b, int64_t width) {
  Floats total{};
  each_vector(width, [&](int64_t c, int64_t n) { total += load(a + c, n) * load(b + c, n); });
  return sum(total);
}

// 2^x for x below 128, and exactly 0 from -127 down. Degree 6 is good to a float's precision, 4 to a bfloat16's.
template <int Degree = 6>
inline Floats exp2(Floats x) {
  // Adding 1.5 · 2^23 rounds to a whole number in the low bits; with the bias, those bits are 2^whole's exponent.
  constexpr float kRounder = 12582912.f + 127.f;
  // (ln 2)^i / i!
  constexpr float kSeries[] = {1.f,           .693147181f,   .240226507f,   .0555041087f,
                               .00961812911f, .00133335581f, .000154035304f};
  x = larger(splat(-127.f), x);
  const Floats rounded = x + kRounder;
  const Floats fraction = x - (rounded - kRounder);
  Floats power = splat(kSeries[Degree]);
  for (int i = Degree - 1; i >= 0; --i) power = power * fraction + kSeries[i];
  return power * Floats(Words(rounded) << 23);
}

inline Floats sigmoid(Floats x) { return 1.f / (1.f + exp2(larger(splat(-80.f), x) * -kLog2E)); }

inline Floats silu_slope(Floats x, Floats sigmoid_x) { return sigmoid_x * (1.f + x * (1.f - sigmoid_x)); }

// GELU's tanh form, through (1 + tanh u) / 2 = sigmoid(2u).
inline Floats gelu(Floats x) { return x * sigmoid(x * (1.59576912f + .0713548163f * x * x)); }

}  // namespace dochop::cpu::DOCHOP_ISA
