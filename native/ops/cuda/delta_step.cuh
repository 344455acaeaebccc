// A Gated DeltaNet layer's decode step in one launch: convolution, gates, state update and gated norm.
// A block takes one value head through a row and the rows that continue it, which are its draft. The state is read
// once and stays in registers: a lane holds four columns, and a warp 16 rows.
#pragma once

#include "ops/cuda/values.cuh"

namespace dochop::cuda::DOCHOP_TARGET {

constexpr int kStepWarps = 8, kKeysPerWarp = kMostDeltaWidth / kStepWarps;

struct StepShared {
  float q[kMostDeltaWidth], k[kMostDeltaWidth], v[kMostDeltaWidth];
  Quad by_query[kStepWarps][kWarp], by_key[kStepWarps][kWarp];  // each warp's share of Sᵀq and Sᵀk
};

// The grid is rows × value heads.
class Stepper {
 public:
  __device__ explicit Stepper(const DeltaStep& job)
      : job_(job),
        head_(blockIdx.y),
        keys_(job.key_heads * job.key_width),
        values_(job.value_heads * job.value_width),
        channels_(2 * keys_ + values_),
        shared_(shared<StepShared>()) {}

  __device__ void run() {
    int row = blockIdx.x;
    const float* const before = job_.links[row].memory_before;
    each<kKeysPerWarp>(
        [&](int i) { state_[i] = before && exists(i) ? *reinterpret_cast<const Quad*>(before + offset(i)) : Quad{}; });
    do {
      convolve(row);
      __syncthreads();
      read_state();
      __syncthreads();
      update(row);
      __syncthreads();
    } while (++row < job_.rows && job_.links[row].continues);
  }

 private:
  __device__ int key(int i) const { return warp() * kKeysPerWarp + i; }
  __device__ bool exists(int i) const { return key(i) < job_.key_width && 4 * lane() < job_.value_width; }
  __device__ int64_t offset(int i) const {
    return ((job_.layer * job_.value_heads + head_) * job_.key_width + key(i)) * job_.value_width + 4 * lane();
  }

  __device__ Row tail(void* state, int tap, int channel) const {
    return Row{state, job_.projected.first.half} + ((job_.layer * (job_.taps - 1) + tap) * channels_ + channel);
  }

  // One channel's output at `row`. Its inputs are the latest rows, and before those the tail that the block started
  // from.
  __device__ float filter(int row, int channel, bool keeps_tail) const {
    void *const before = job_.links[blockIdx.x].tail_before, *const after = job_.links[row].tail_after;
    // A store between two loads would make the second wait for the first.
    float sum = 0, x[kMostDeltaTaps], weights[kMostDeltaTaps];
    each<kMostDeltaTaps>([&](int tap) {
      const int since_start = row - int(blockIdx.x) + tap, source = row + tap - (job_.taps - 1);
      const bool is_new = source >= int(blockIdx.x);
      const Row input = is_new ? job_.projected[source] + channel : tail(before, since_start, channel);
      x[tap] = load_if(tap < job_.taps && (is_new || before), input);
      weights[tap] = tap < job_.taps ? job_.filter[tap * channels_ + channel] : 0;
    });
    each<kMostDeltaTaps>([&](int tap) {
      sum += x[tap] * weights[tap];
      if (tap > 0 && tap < job_.taps && keeps_tail && after) store(tail(after, tap - 1, channel), x[tap]);
    });
    return silu(sum);
  }

  // Of the value heads that share a key head, the first keeps its tail.
  __device__ void convolve(int row) const {
    const int group = job_.value_heads / job_.key_heads, c = threadIdx.x % kMostDeltaWidth;
    const int query = head_ / group * job_.key_width + c;
    const bool leads = head_ % group == 0;
    if (threadIdx.x < kMostDeltaWidth) {
      shared_.q[c] = c < job_.key_width ? filter(row, query, leads) : 0;
      shared_.k[c] = c < job_.key_width ? filter(row, keys_ + query, leads) : 0;
    } else {
      shared_.v[c] = c < job_.value_width ? filter(row, 2 * keys_ + head_ * job_.value_width + c, true) : 0;
    }
  }

  __device__ void read_state() const {
    Quad by_query{}, by_key{};
    each<kKeysPerWarp>([&](int i) {
      each<4>([&](int c) {
        by_query[c] += shared_.q[key(i)] * state_[i][c];
        by_key[c] += shared_.k[key(i)] * state_[i][c];
      });
    });
    shared_.by_query[warp()][lane()] = by_query, shared_.by_key[warp()][lane()] = by_key;
  }

  __device__ static float dot(const float* a, const float* b) {
    float sum = 0;
    each<kMostDeltaWidth / kWarp>([&](int i) { sum += a[i * kWarp + lane()] * b[i * kWarp + lane()]; });
    return over_lanes(sum);
  }

  __device__ void update(int row) {
    const Row gates = job_.projected[row] + (channels_ + values_ + head_);
    const float beta = sigmoid(load(gates)), step = load(gates + job_.value_heads) + job_.step_bias[head_];
    const float decay = expf(job_.decay_rate[head_] * (step > 20 ? step : log1pf(expf(step))));
    const float q_scale = 1 / sqrtf((dot(shared_.q, shared_.q) + 1e-6f) * job_.key_width);
    const float k_scale = 1 / sqrtf(dot(shared_.k, shared_.k) + 1e-6f), overlap = dot(shared_.q, shared_.k);

    // `write` is scaled for a key that has not been normalised. The output needs no second look at the state.
    Quad write, out;
    each<4>([&](int c) {
      float by_query = 0, by_key = 0;
      each<kStepWarps>(
          [&](int w) { by_query += shared_.by_query[w][lane()][c], by_key += shared_.by_key[w][lane()][c]; });
      write[c] = k_scale * beta * (shared_.v[4 * lane() + c] - decay * k_scale * by_key);
      out[c] = q_scale * (decay * by_query + overlap * write[c]);
    });
    float* const after = job_.links[row].memory_after;
    each<kKeysPerWarp>([&](int i) {
      each<4>([&](int c) { state_[i][c] = decay * state_[i][c] + shared_.k[key(i)] * write[c]; });
      if (after && exists(i)) *reinterpret_cast<Quad*>(after + offset(i)) = state_[i];
    });
    if (warp() == 0) emit(row, out);
  }

  __device__ void emit(int row, Quad out) const {
    float squares = 0;
    each<4>([&](int c) { squares += out[c] * out[c]; });
    const float scale = 1 / sqrtf(over_lanes(squares) / job_.value_width + job_.epsilon);
    if (4 * lane() >= job_.value_width) return;
    const int column = head_ * job_.value_width + 4 * lane();
    each<4>([&](int c) {
      out[c] *= scale * job_.norm[4 * lane() + c] * silu(load(job_.projected[row] + (channels_ + column + c)));
    });
    each<4>([&](int c) { store(job_.out[row] + (column + c), out[c]); });
  }

  const DeltaStep& job_;
  const int head_, keys_, values_, channels_;
  StepShared& shared_;
  Quad state_[kKeysPerWarp];
};

__global__ void __launch_bounds__(kStepWarps* kWarp) delta_step_kernel(DeltaStep job) {
  if (!job.links[blockIdx.x].continues) Stepper(job).run();
}

}  // namespace dochop::cuda::DOCHOP_TARGET
