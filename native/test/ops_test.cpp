// Each fused operation against its reference, values and gradients, at awkward sizes.
#include "ops/resize.h"
#include "ops/softmax.h"
#include "test/test.h"

namespace dochop::test {
namespace {

constexpr int kTrials = 24, kWholeModelTrials = 2;

[[maybe_unused]] const bool each_kernel = [] {
  for (size_t i = 0; i < ops::kKernelNames.size(); ++i) {
    Test(c10::str("kernel ", ops::kKernelNames[i]), [kernel = ops::Kernel(i)] {
      for (int number = 0; number < (kernel == ops::Kernel::kGraphs ? kWholeModelTrials : kTrials); ++number)
        try_kernel(kernel, Trial(device, number));
    });
  }
  return true;
}();

// Short enough for compute-sanitizer, which slows kernels a hundredfold.
const Test once_each("for a sanitizer: a lifelike and an awkward trial of each kernel", [] {
  for (int kernel = 0; kernel < int(ops::Kernel::kGraphs); ++kernel) {
    for (const int number : {0, kTrials + 1}) try_kernel(ops::Kernel(kernel), Trial(device, number));
  }
});

const Test frequencies("draws follow the distribution", [] {
  constexpr int64_t kDraws = 20000;
  const Tensor logits = at::tensor({.1f, .4f, 9.f, .2f, .25f, .05f}).log().unsqueeze(0),
               banned = at::tensor({2}, at::kLong).to(device);
  const auto expect_shares = [&](const ops::Distribution& distribution, at::ArrayRef<float> weights) {
    const Tensor keys = at::empty({kDraws}, at::kLong).random_(INT64_MIN, INT64_MAX);
    const Tensor rows = at::zeros({kDraws}, at::kLong).to(device);
    const Tensor counts = ops::sample(logits.to(device), rows, keys.to(device), distribution).tokens.bincount({}, 6);
    expect_close(counts / kDraws, at::tensor(weights) / at::tensor(weights).sum(), 0.03, "shares");
    expect_close(counts > 0, at::tensor(weights) > 0, 0, "support");
  };
  expect_shares({1, 0, 1, banned}, {.1, .4, 0, .2, .25, .05});
  expect_shares({.5, 0, 1, banned}, {.01, .16, 0, .04, .0625, .0025});
  expect_shares({1, 2, 1, banned}, {0, .4, 0, 0, .25, 0});
  expect_shares({1, 0, .7, banned}, {0, .4, 0, .2, .25, 0});
});

const Test resizing("bicubic resizing gives libtorch's bytes", [] {
  for (int number = 0; number < kTrials; ++number) {
    const Trial t(at::kCPU, number);
    const Tensor pixels = at::randint(256, {t.pick({3, 50, 333}), t.pick({2, 64, 201}), 3}, at::kByte);
    const int64_t height = t.pick({32, 50, 400}), width = t.pick({7, 64, 256});
    const Tensor expected = at::_upsample_bicubic2d_aa(pixels.permute({2, 0, 1}).unsqueeze(0), {height, width}, false);
    expect_close(ops::resize(pixels, height, width, ops::Filter::kBicubic), expected[0].permute({1, 2, 0}), 0,
                 "pixels");
  }
});

}  // namespace
}  // namespace dochop::test
