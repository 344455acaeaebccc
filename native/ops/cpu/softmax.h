// Drawing a token from a row of logits, scoring a given one, and dropout's masks.
#pragma once

#include "ops/cpu/simd.h"
#include "ops/random.h"

namespace dochop::cpu::DOCHOP_ISA {

// softmax(logits / temperature) for one row.
class Softmax {
 public:
  Softmax(const Logits& logits, int64_t row)
      : logits_(static_cast<const float*>(logits.rows[row].data)),
        width_(logits.width),
        sharpness_(logits.temperature > 0 ? 1 / logits.temperature : 1) {
    Floats peaks = splat(-kInfinity), sums{};
    each_vector(width_, [&](int64_t c, int64_t n) { peaks = larger(peaks, at(c, n)); });
    peak_ = largest(peaks);
    each_vector(width_, [&](int64_t c, int64_t n) { sums += weights(c, n, 0); });
    sum_ = sum(sums);
  }

  float logprob(int64_t token) const { return score(token) - __builtin_logf(sum_); }

  int64_t likeliest() const {
    int64_t token = 0;
    while (token + 1 < width_ && logits_[token] != peak_) ++token;
    return token;
  }

  // The Gumbel-max rule: the token with the largest score - log(-log u).
  int64_t draw(uint64_t key) const {
    int64_t winner = likeliest();
    float best = noisy_score(winner, key);
    each_vector(width_, [&](int64_t c, int64_t n) {
      // To win takes -log u < exp(score - best), and 1 - u is below -log u: few tokens get as far as a logarithm.
      const Words bits = random_bits(Words(lane_numbers() + int32_t(c)), key);
      const Floats u = unit_interval(__builtin_convertvector(Ints(bits), Floats));
      const Floats margin = weights(c, n, best) * 1.001f - (1.f - u);
      if (!(largest(margin) > 0)) return;
      for (int64_t i = 0; i < n; ++i) {
        const float candidate = margin[i] > 0 ? noisy_score(c + i, key) : -kInfinity;
        if (candidate > best) best = candidate, winner = c + i;
      }
    });
    return winner;
  }

  // d logprob(token) / d logits
  void differentiate(int64_t token, Row out) const {
    const float factor = -sharpness_ / sum_;
    each_vector(width_, [=, this](int64_t c, int64_t n) { store(out + c, weights(c, n, 0) * factor, n); });
    store(out + token, splat(-__builtin_expm1f(logprob(token)) * sharpness_), 1);
  }

 private:
  Floats at(int64_t c, int64_t n) const { return keep(load(logits_ + c, n), n, -kInfinity); }
  Floats weights(int64_t c, int64_t n, float shift) const {
    return exp2((at(c, n) - peak_) * (sharpness_ * kLog2E) - shift * kLog2E);
  }
  float score(int64_t token) const { return (logits_[token] - peak_) * sharpness_; }
  float noisy_score(int64_t token, uint64_t key) const {
    return score(token) - __builtin_logf(-__builtin_logf(unit_interval(float(random_bits(uint32_t(token), key)))));
  }

  const float* logits_;
  int64_t width_;
  float sharpness_, peak_, sum_;
};

inline void sample(const Logits& logits, int64_t draws, const int64_t* rows, const int64_t* keys, int64_t* tokens,
                   float* logprobs) {
  parallel(draws, [&](int64_t i) {
    const Softmax softmax(logits, rows[i]);
    tokens[i] = logits.temperature > 0 ? softmax.draw(keys[i]) : softmax.likeliest();
    logprobs[i] = softmax.logprob(tokens[i]);
  });
}

inline void score(const Logits& logits, int64_t rows, const int64_t* targets, float* logprobs, Rows d_logits) {
  parallel(rows, [&](int64_t row) {
    const Softmax softmax(logits, row);
    logprobs[row] = softmax.logprob(targets[row]);
    if (d_logits) softmax.differentiate(targets[row], d_logits[row]);
  });
}

inline void dropout(const Dropout& job, float* out) {
  parallel_rows(job.rows, job.width, [=](int64_t row) {
    const uint64_t key = subkey(job.keys[row], job.salt);
    each_vector(job.width, [=](int64_t c, int64_t n) {
      const Words bits = random_bits(Words(lane_numbers() + int32_t(c)), key);
      store(out + row * job.width + c, bits < job.threshold ? Floats{} : splat(job.kept), n);
    });
  });
}

}  // namespace dochop::cpu::DOCHOP_ISA
