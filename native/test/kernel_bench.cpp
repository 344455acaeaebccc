// Measures this processor's ceilings, then each heavy kernel against them and against its ATen reference.
// Prints a line of JSON for each; `npm run bench -- kernels` makes a table of them.
#include <ATen/Parallel.h>

#include <chrono>
#include <iostream>

#include "ops/attention.h"
#include "ops/cpu/arena.h"
#include "ops/cpu/kernels.h"
#include "ops/delta.h"
#include "ops/matmul.h"
#include "test/check.h"

namespace dochop {
namespace {

using Work = std::function<void()>;

// The best of at least three runs, and as many as fit half a second.
double seconds(const Work& work) {
  double best = INFINITY, total = 0;
  for (int run = 0; run < 3 || total < 0.5; ++run) {
    const auto start = std::chrono::steady_clock::now();
    work();
    const double elapsed = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    best = std::min(best, elapsed), total += elapsed;
  }
  return best;
}

// Touches one word of every cache line, in several streams a thread: nothing that also computes can read faster.
double bandwidth() {
  const Tensor memory = at::ones({1 << 27}, at::kLong);
  const int64_t* words = memory.const_data_ptr<int64_t>();
  double best = 0;
  for (const int64_t streams : {1, 2, 4, 8}) {
    std::atomic<int64_t> sink = 0;
    const auto read = [&](int64_t begin, int64_t end) {
      const int64_t length = (end - begin) / streams - 1000;
      int64_t sum = 0;
      for (int64_t i = begin; i < begin + length; i += 8) {
        for (int64_t stream = 0; stream < streams; ++stream) sum += words[i + stream * length];
      }
      sink += sum;
    };
    best = std::max(best, memory.nbytes() / seconds([&] { at::parallel_for(0, memory.numel(), 1, read); }));
  }
  return best;
}

// The faster of libtorch's large product and ours.
double matrix_rate() {
  const Tensor a = at::randn({2048, 2048}, at::kBFloat16);
  const ops::Matrix packed(a, at::kBFloat16);
  return 2 * std::pow(2048., 3) /
         std::min(seconds([&] { at::linear(a, a); }), seconds([&] { ops::matmul(a, packed, at::kBFloat16); }));
}

// `prepare` makes the operands, as the kernels or the references want them, and returns the work to time.
void report(const std::string& name, const char* unit, double amount, const std::function<Work()>& prepare) {
  const double fused = seconds(prepare()), reference = test::with_references([&] { return seconds(prepare()); });
  std::cout << R"({"name":")" << name << R"(",")" << unit << R"(":)" << amount / fused << R"(,"speedUp":)"
            << reference / fused << '}' << std::endl;
}

// The MLP's first product in SmolVLM-500M, over more copies of the weights than any cache holds.
void report_linear(int64_t rows) {
  constexpr int64_t kOutputs = 5120, kInputs = 960, kCopies = 40;
  const bool few = rows <= 8;
  report(c10::str("linear, ", rows, " rows"), few ? "bytesPerSecond" : "flopsPerSecond",
         2. * kCopies * kOutputs * kInputs * (few ? 1 : rows), [&] {
           const Tensor x = at::randn({rows, kInputs}, at::kBFloat16),
                        values = at::randn({kOutputs, kInputs}, at::kBFloat16);
           std::vector<ops::Matrix> weights;
           for (int64_t i = 0; i < kCopies; ++i) weights.emplace_back(values, at::kBFloat16);
           return [=] {
             for (const ops::Matrix& weight : weights) ops::matmul(x, weight, at::kBFloat16);
           };
         });
}

Work differentiate(const std::function<Tensor()>& forward, bool backward) {
  return [=] {
    const at::AutoGradMode grad_mode(backward);
    const Tensor out = forward();
    if (backward) out.backward(out.detach());
  };
}

Tensor leaf(at::IntArrayRef shape) { return at::randn(shape, at::kBFloat16).requires_grad_(); }

// One tile of SmolVLM's tower.
void report_attention(bool backward) {
  report(backward ? "attention, with backward" : "attention", "flopsPerSecond",
         (backward ? 14. : 4.) * 1024 * 1024 * 768, [&] {
           const Tensor q = leaf({1024, 12, 64}), k = leaf({1024, 12, 64}), v = leaf({1024, 12, 64});
           const ops::Visibility all{at::zeros({1024}, at::kInt), at::full({1024}, 1024, at::kInt)};
           return differentiate([=] { return ops::attend(q, k, v, all); }, backward);
         });
}

// One layer of Qwen3.5-0.8B, counted as the recurrence's three products a token.
void report_delta(bool backward) {
  report(backward ? "delta rule, with backward" : "delta rule", "flopsPerSecond",
         (backward ? 18. : 6.) * 256 * 16 * 128 * 128, [&] {
           const Tensor q = leaf({256, 16, 128}), k = leaf({256, 16, 128}), v = leaf({256, 16, 128}),
                        beta = at::rand({256, 16});
           return differentiate([=] { return ops::delta_rule(q, k, v, -beta, beta, {{0, 256}}); }, backward);
         });
}

}  // namespace
}  // namespace dochop

int main(int count, char**) {
  using namespace dochop;
  cpu::install_arena();
  std::cout << R"({"name":"ceilings","bytesPerSecond":)" << bandwidth() << R"(,"flopsPerSecond":)" << matrix_rate()
            << '}' << std::endl;
  if (count > 1) return 0;  // any argument asks for the ceilings alone
  for (const int64_t rows : {1, 8, 24, 549}) report_linear(rows);
  for (const bool backward : {false, true}) report_attention(backward), report_delta(backward);
}
