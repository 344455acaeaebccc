// Kernels that make one pass over each token's values: norms, gates, rotary positions and the short convolution.
// Each lambda copies its job, so that the compiler need not reload it after every store.
#pragma once

#include "ops/cpu/simd.h"

namespace dochop::cpu::DOCHOP_ISA {

struct Moments {
  float mean = 0, inverse_deviation;

  Moments(const Norm& job, Row x) {
    Floats total{}, squares{};
    if (job.bias) {
      each_vector(job.width, [&](int64_t c, int64_t n) { total += load(x + c, n); });
      mean = sum(total) / job.width;
    }
    each_vector(job.width, [&](int64_t c, int64_t n) {
      const Floats centred = keep(load(x + c, n) - mean, n);
      squares += centred * centred;
    });
    inverse_deviation = 1 / __builtin_sqrtf(sum(squares) / job.width + job.epsilon);
  }

  Floats standardise(Floats x) const { return (x - mean) * inverse_deviation; }
};

inline void norm(const Norm& job, Rows out, Rows copy) {
  parallel_rows(job.rows, job.width, [=](int64_t row) {
    const Row x = job.x[row], y = out[row];
    const Moments moments(job, x);
    each_vector(job.width, [=](int64_t c, int64_t n) {
      const Floats scaled = moments.standardise(load(x + c, n)) * load(job.weight + c, n);
      store(y + c, job.bias ? scaled + load(job.bias + c, n) : scaled, n);
      if (copy) store(copy[row] + c, load(x + c, n), n);
    });
  });
}

inline void norm_backward(const Norm& job, Rows d_out, Rows d_residual, Rows d_x) {
  parallel_rows(job.rows, job.width, [=](int64_t row) {
    const Row x = job.x[row], d_y = d_out[row], result = d_x[row];
    const Moments moments(job, x);
    Floats total{}, aligned{};
    each_vector(job.width, [&](int64_t c, int64_t n) {
      const Floats d = load(d_y + c, n) * load(job.weight + c, n);
      total += d;
      aligned += d * moments.standardise(load(x + c, n));
    });
    const float shift = job.bias ? sum(total) / job.width : 0, slope = sum(aligned) / job.width;
    each_vector(job.width, [=](int64_t c, int64_t n) {
      const Floats d = load(d_y + c, n) * load(job.weight + c, n);
      const Floats own = (d - shift - slope * moments.standardise(load(x + c, n))) * moments.inverse_deviation;
      store(result + c, d_residual ? own + load(d_residual[row] + c, n) : own, n);
    });
  });
}

inline void gate(const Gate& job, Rows out) {
  parallel_rows(job.rows, job.width, [=](int64_t row) {
    each_vector(job.width, [=](int64_t c, int64_t n) {
      const Floats g = load(job.gate[row] + c, n), open = sigmoid(g);
      store(out[row] + c, load(job.x[row] + c, n) * (job.silu ? g * open : open), n);
    });
  });
}

inline void gate_backward(const Gate& job, Rows d_out, Rows d_x, Rows d_gate) {
  parallel_rows(job.rows, job.width, [=](int64_t row) {
    each_vector(job.width, [=](int64_t c, int64_t n) {
      const Floats g = load(job.gate[row] + c, n), open = sigmoid(g), d = load(d_out[row] + c, n);
      const Floats slope = job.silu ? silu_slope(g, open) : open * (1.f - open);
      store(d_x[row] + c, d * (job.silu ? g * open : open), n);
      store(d_gate[row] + c, d * load(job.x[row] + c, n) * slope, n);
    });
  });
}

inline void rotate_token(const Rotate job, int64_t token) {
  for (int64_t head = 0; head < job.heads; ++head) {
    const Row x = job.x.at(token, head), y = job.out.at(job.slots ? job.slots[token] : token, head);
    const float scale =
        job.weight ? Moments({1, job.width, {}, nullptr, nullptr, job.epsilon}, x).inverse_deviation : 1;
    const auto normed = [=](int64_t c, int64_t n) {
      return job.weight ? load(x + c, n) * scale * load(job.weight + c, n) : load(x + c, n);
    };
    each_vector(job.pairs, [=](int64_t c, int64_t n) {
      const Floats cos = load(job.cos + token * job.pairs + c, n);
      const Floats sin = load(job.sin + token * job.pairs + c, n) * job.direction;
      const Floats a = normed(c, n), b = normed(job.pairs + c, n);
      store(y + c, a * cos - b * sin, n);
      store(y + (job.pairs + c), b * cos + a * sin, n);
    });
    const int64_t turned = 2 * job.pairs;
    each_vector(job.width - turned, [=](int64_t c, int64_t n) { store(y + (turned + c), normed(turned + c, n), n); });
  }
}

inline void rotate(const Rotate& job) {
  parallel_rows(job.tokens, job.heads * job.width, [&](int64_t token) { rotate_token(job, token); });
}

inline void remember(const Remember& job) {
  parallel_rows(job.q.tokens, job.q.heads * job.q.width, [&](int64_t token) {
    rotate_token(job.q, token), rotate_token(job.k, token), rotate_token(job.v, token);
  });
}

inline Floats filter(const Convolve& job, int64_t token, int64_t c, int64_t n) {
  Floats total{};
  for (int64_t tap = 0; tap < job.taps; ++tap) {
    const int32_t source = job.sources[token * job.taps + tap];
    if (source >= 0) total += load(job.weight + tap * job.width + c, n) * load(job.x[source] + c, n);
  }
  return total;
}

inline void convolve(const Convolve& job, Rows out) {
  parallel_rows(job.tokens, job.width, [=](int64_t token) {
    each_vector(job.width, [=](int64_t c, int64_t n) {
      const Floats y = filter(job, token, c, n);
      store(out[token] + c, y * sigmoid(y), n);
    });
  });
}

inline void convolve_backward(const Convolve& job, Rows d_out, Rows d_x) {
  // Tokens share sources, so threads divide the channels instead.
  const int64_t share = round_up(divide_up(job.width, thread_count()), 32);
  parallel(divide_up(job.width, share), [=](int64_t item) {
    for (int64_t token = 0; token < job.tokens; ++token) {
      each_vector(min(share, job.width - item * share), [=](int64_t offset, int64_t n) {
        const int64_t c = item * share + offset;
        const Floats y = filter(job, token, c, n), d = load(d_out[token] + c, n) * silu_slope(y, sigmoid(y));
        for (int64_t tap = 0; tap < job.taps; ++tap) {
          const int32_t source = job.sources[token * job.taps + tap];
          if (source < 0) continue;
          store(d_x[source] + c, load(d_x[source] + c, n) + d * load(job.weight + tap * job.width + c, n), n);
        }
      });
    }
  });
}

}  // namespace dochop::cpu::DOCHOP_ISA
