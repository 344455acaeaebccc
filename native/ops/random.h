// Counter-based randomness: a draw is a pure function of its key, so it cannot depend on batching or on the device.
#pragma once

#include "ops/raw.h"

namespace dochop {

// Derives one key from another, with SplitMix64's finaliser.
DOCHOP_INLINE uint64_t subkey(uint64_t key, uint64_t index) {
  uint64_t z = key + (index + 1) * 0x9e3779b97f4a7c15;
  z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
  z = (z ^ z >> 27) * 0x94d049bb133111eb;
  return z ^ z >> 31;
}

constexpr uint32_t kFirstScrambler = 0x85ebca6b, kSecondScrambler = 0xc2b2ae35;  // MurmurHash3's
constexpr int kRandomBits = 23;

// kRandomBits uniform bits for each counter. `Bits` is uint32_t or a vector of them.
template <class Bits>
DOCHOP_INLINE Bits random_bits(Bits x, uint64_t key) {
  for (int round = 0; round < 2; ++round) {
    x ^= uint32_t(key >> 32 * round);
    x = (x ^ x >> 16) * kFirstScrambler;
    x = (x ^ x >> 13) * kSecondScrambler;
  }
  return x >> (32 - kRandomBits);
}

// Maps those bits, as floats, into (0, 1). Every result is exact.
template <class Real>
DOCHOP_INLINE Real unit_interval(const Real& bits) {
  return (bits + 0.5f) * (1.f / (1 << kRandomBits));
}

}  // namespace dochop
