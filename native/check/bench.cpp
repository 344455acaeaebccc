#include "check/bench.h"

#include <ATen/Parallel.h>

#include <chrono>

#include "check/trial.h"
#include "ops/attention.h"
#include "ops/delta.h"
#include "ops/device.h"
#include "ops/matmul.h"
#include "ops/rotary.h"
#include "ops/softmax.h"
#include "ops/update.h"

namespace dochop::check {
namespace {

using Work = std::function<void()>;

constexpr int64_t kUncachedBytes = 400 << 20;  // more than any cache holds
constexpr int64_t kGroup = 8, kPrompt = 1500, kCompletion = 200, kRank = 16;

// The best of at least three runs, and as many as fit a quarter of a second. A GPU's run is ten calls and one wait.
double seconds(at::Device device, const Work& work) {
  const int calls = device.is_cpu() ? 1 : 10;
  double best = INFINITY, total = 0;
  for (int run = 0; run < 3 || total < 0.25; ++run) {
    throw_if_aborted();
    const auto start = std::chrono::steady_clock::now();
    for (int call = 0; call < calls; ++call) work();
    ops::Device::of(device).wait();
    const double elapsed = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    best = std::min(best, elapsed / calls), total += elapsed;
  }
  return best;
}

// Touches one word of every cache line, in several streams a thread.
void touch_lines(const Tensor& memory, int64_t streams) {
  const int32_t* words = static_cast<const int32_t*>(memory.const_data_ptr());
  std::atomic<int32_t> sink = 0;
  at::parallel_for(0, memory.numel(), 1, [&](int64_t begin, int64_t end) {
    const int64_t length = (end - begin) / streams - 2000;
    int32_t bits = 0;
    for (int64_t i = begin; i < begin + length; i += 16) {
      for (int64_t stream = 0; stream < streams; ++stream) bits |= words[i + stream * length];
    }
    sink |= bits;
  });
}

class Bench {
 public:
  Bench(at::Device device, const DecoderSpec& spec)
      : device_(device), spec_(spec), tokens_(device.is_cpu() ? 512 : 4096) {}

  std::vector<Timing> run() {
    for (const int64_t rows : {int64_t{1}, kGroup, 4 * kGroup, tokens_}) linear(rows);
    rowwise(), attention();
    if (spec_.delta) delta(*spec_.delta);
    softmax(), update();
    return timings_;
  }

 private:
  Tensor floats(at::IntArrayRef shape) const { return at::rand(shape, device_); }
  Tensor halves(at::IntArrayRef shape) const { return (floats(shape) - 0.5).to(at::kBFloat16); }

  // `prepare` makes the operands as the kernels or the references want them, and returns `calls` calls.
  void time_prepared(std::string name, double bytes, double operations, int64_t calls,
                     const std::function<Work()>& prepare) {
    const auto measure = [&] { return seconds(device_, prepare()) / calls; };
    timings_.push_back({std::move(name), bytes, operations, measure(), with_references(measure)});
  }

  void time(std::string name, double bytes, double operations, const Work& work) {
    time_prepared(std::move(name), bytes, operations, 1, [&] { return work; });
  }

  // Forward alone, then with the backward pass, which makes the work `factor` times as much.
  void time_both(const std::string& name, double bytes, double operations, double factor, const Tensors& inputs,
                 const std::function<Tensor(const Tensors&)>& forward) {
    time(name, bytes, operations, [&] { forward(inputs); });
    time(name + ", with backward", factor * bytes, factor * operations, [&] {
      Tensors leaves;
      for (const Tensor& input : inputs) leaves.push_back(input.detach().requires_grad_());
      const Tensor out = forward(leaves);
      out.backward(out.detach());
    });
  }

  // The MLP's first product.
  void linear(int64_t rows) {
    const int64_t outputs = 2 * spec_.mlp_width, size = outputs * spec_.width;
    const int64_t copies = rows == tokens_ ? 1 : std::min<int64_t>(kUncachedBytes / 2 / size + 1, 64);
    const Tensor x = halves({rows, spec_.width}), values = halves({outputs, spec_.width});
    time_prepared(c10::str("linear with LoRA, ", rows, rows == 1 ? " row" : " rows"), 2. * size, 2. * size * rows,
                  copies, [&] {
                    std::vector<ops::Matrix> weights;
                    for (int64_t i = 0; i < copies; ++i) weights.emplace_back(values.clone(), at::kBFloat16);
                    const ops::Matrix down(halves({kRank, spec_.width}), at::kBFloat16),
                        up(halves({outputs, kRank}), at::kBFloat16);
                    return [=] {
                      for (const ops::Matrix& weight : weights)
                        ops::matmul(x, weight, at::kBFloat16, {ops::matmul(x, down, at::kBFloat16), &up});
                    };
                  });
  }

  void rowwise() {
    const ops::Norm norm{floats({spec_.width}), {}, 1e-6, at::kBFloat16};
    time_both("residual and RMSNorm", 6. * tokens_ * spec_.width, 0, 3, {floats({tokens_, spec_.width})},
              [&](const Tensors& in) { return norm.fork(in[0]).normed.value; });
    time_both("SwiGLU", 6. * tokens_ * spec_.mlp_width, 0, 8. / 3, halves({2, tokens_, spec_.mlp_width}).unbind(),
              [](const Tensors& in) { return ops::gate(in[0], in[1], ops::Opening::kSilu); });
    const Tensor keys = at::arange(tokens_, at::kLong).to(device_);
    time("dropout mask", 4. * tokens_ * spec_.width, 0, [&] { ops::dropout_mask(keys, 0, spec_.width, 0.1); });
  }

  void attention() {
    const int64_t width = spec_.head_width, slots = std::max(tokens_, kPrompt + kGroup * kCompletion);
    const Tensor q = halves({tokens_, spec_.heads, width}), numbers = at::arange(slots, at::kInt).to(device_);
    const Tensors kv = halves({2, tokens_, spec_.kv_heads, width}).unbind();
    const Tensors cache = halves({2, spec_.kv_heads, slots, width}).transpose(1, 2).unbind();
    const Tensor in_order = numbers.narrow(0, 0, tokens_);

    const auto rotation = ops::Rotation::by(floats({tokens_, std::ssize(spec_.rope_frequencies)}));
    const ops::HeadNorm norm({floats({width}), {}, 1e-6, at::kBFloat16});
    time("q/k norm, rotation and cache write", 4. * (q.numel() + 2 * kv[0].numel()), 0,
         [&] { ops::remember(q, {kv[0], kv[1]}, rotation, norm, norm, {cache[0], cache[1]}, in_order); });

    const ops::Visibility causal{in_order, at::full_like(in_order, tokens_)};
    time_both("prompt attention", 0, 2. * tokens_ * q.numel(), 3.5, {q, kv[0], kv[1]},
              [&](const Tensors& in) { return ops::attend(in[0], in[1], in[2], causal); });

    // A group halfway through its samples.
    const Tensor keys = numbers.narrow(0, 0, kPrompt + kGroup * kCompletion), rows = q.narrow(0, 0, kGroup);
    const Tensor owner = (keys - kPrompt).clamp_min(0).floor_divide(kCompletion);
    const ops::Visibility group{owner, (owner + 1).masked_fill(keys < kPrompt, kGroup), keys};
    time(c10::str("decode attention, ", kGroup, " rows"), 4. * keys.numel() * spec_.kv_heads * width,
         4. * (kPrompt + kCompletion) * rows.numel(), [&] { ops::attend(rows, cache[0], cache[1], group); });
  }

  // The rule's operations are the recurrence's three products a token, although they are in float.
  void delta(const ops::DeltaSizes& sizes) {
    const int64_t heads = sizes.value_heads, taps = sizes.convolution_taps, state = sizes.values() * sizes.key_width;
    const ops::DeltaNet net{sizes,
                            0,
                            floats({taps, sizes.channels()}),
                            -floats({heads}),
                            floats({heads}),
                            {floats({sizes.value_width}), {}, 1e-6, at::kBFloat16}};
    const ops::Recurrence text({{0, tokens_, -1, nullptr, nullptr}}, taps, device_);
    time_both("convolution", 4. * tokens_ * sizes.channels(), 0, 2.5, {halves({tokens_, sizes.channels()})},
              [&](const Tensors& in) { return ops::convolve(in[0], text.history, net.filter); });

    const Tensor keys = halves({tokens_, sizes.key_heads, sizes.key_width}), beta = floats({tokens_, heads});
    time_both("delta rule", 0, 6. * tokens_ * state, 3,
              {keys, keys.flip(0), halves({tokens_, heads, sizes.value_width}), -beta, beta},
              [&](const Tensors& in) { return ops::delta_rule(in[0], in[1], in[2], in[3], in[4], {{0, tokens_}}); });

    std::vector<ops::Segment> segments;
    for (int64_t row = 0; row < 4 * kGroup; ++row) {
      const Tensor memory = floats({1, heads, sizes.key_width, sizes.value_width});
      const auto fresh = [&] {
        return std::make_shared<ops::RecurrentState>(
            ops::RecurrentState{memory, halves({1, taps - 1, sizes.channels()})});
      };
      segments.push_back({row, row + 1, -1, fresh(), fresh()});
    }
    const ops::Recurrence step(segments, taps, device_);
    const Tensor projected = halves({4 * kGroup, sizes.channels() + sizes.values() + 2 * heads});
    time(c10::str("Gated DeltaNet step, ", 4 * kGroup, " rows"), 8. * 4 * kGroup * state, 0,
         [&] { net(projected, step); });
  }

  void softmax() {
    const Tensor logits = floats({tokens_ / 16, spec_.vocabulary}) * 20, rows = at::arange(logits.size(0)).to(device_);
    const Tensor few = rows.narrow(0, 0, kGroup);
    time(c10::str("sampler, ", kGroup, " rows"), 4. * kGroup * spec_.vocabulary, 0,
         [&] { ops::sample(logits, few, few, {}); });
    time("log-probabilities, with gradient", 6. * logits.numel(), 0,
         [&] { ops::score(logits, rows, {}, at::kBFloat16); });
  }

  void update() {
    const Tensor rewards = floats({4 * kGroup}).to(at::kDouble), all = floats({4, 16 << 20});
    time("group advantages", 16. * rewards.numel(), 0,
         [&] { ops::advantages(rewards, {0, kGroup, 2 * kGroup, 3 * kGroup, 4 * kGroup}); });
    time("AdamW with clipping", 28. * all.size(1), 0,
         [&] { ops::adamw(all[0], all[1], 0.99, all.slice(0, 2), {1, 1e-4, 0.9, 0.999, 1e-8, 0}); });
  }

  const at::Device device_;
  const DecoderSpec& spec_;
  const int64_t tokens_;  // in a training pass
  std::vector<Timing> timings_;
};

}  // namespace

// Each is the best of every way that we know, our own kernels included.
Ceilings measure_ceilings(at::Device device) {
  const auto halves = at::TensorOptions(device).dtype(at::kBFloat16);
  const Tensor memory = at::ones({1 << 17, 1 << 11}, halves.dtype(at::kFloat)), row = at::ones({1, 1 << 12}, halves);
  double reading = seconds(device, [&] { memory.sum(); });
  for (int64_t streams = 1; device.is_cpu() && streams <= 8; streams *= 2)
    reading = std::min(reading, seconds(device, [&] { touch_lines(memory, streams); }));
  const ops::Matrix tall(memory.view(at::kBFloat16), at::kBFloat16);
  reading = std::min(reading, seconds(device, [&] { ops::matmul(row, tall, at::kBFloat16); }));

  const int64_t side = device.is_cpu() ? 2048 : 8192;
  const Tensor square = at::randn({side, side}, halves);
  const ops::Matrix packed(square, at::kBFloat16);
  const double multiplying = std::min(seconds(device, [&] { at::linear(square, square); }),
                                      seconds(device, [&] { ops::matmul(square, packed, at::kBFloat16); }));
  return {memory.nbytes() / reading, 2 * std::pow(side, 3) / multiplying};
}

std::vector<Timing> time_kernels(at::Device device, const DecoderSpec& spec) { return Bench(device, spec).run(); }

}  // namespace dochop::check
