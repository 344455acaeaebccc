// One comparison of a kernel with its reference, on seeded random operands.
#pragma once

#include "ops/backend.h"

namespace dochop::check {

// Compares lengths: that of the difference with that of `expected`.
inline void expect_close(const Tensor& actual, const Tensor& expected, double tolerance, const std::string& what) {
  require<Error>(actual.sizes() == expected.sizes(), what, ": shape ", actual.sizes(), ", not ", expected.sizes());
  const Tensor wanted = expected.to(at::kCPU, at::kDouble);
  const double gap = (actual.to(at::kCPU, at::kDouble) - wanted).norm().item<double>();
  const double length = wanted.norm().item<double>();
  require<Error>(gap <= tolerance * (length + 0.01), what, ": off by ", gap, " in ", length);
}

template <class Work>
auto with_references(const Work& work) {
  const auto references = ops::Override::references();
  return work();
}

// Trials alternate between the two types. The first two take the sizes that real models have, and the rest awkward
// ones.
class Trial {
 public:
  Trial(at::Device on, int number) : device(on), dtype(number % 2 ? at::kFloat : at::kBFloat16), lifelike_(number < 2) {
    at::manual_seed(number);
  }

  // The last choice is the lifelike one.
  int64_t pick(at::IntArrayRef choices) const {
    return lifelike_ ? choices.back() : choices[at::randint(choices.size(), {}, at::kLong).item<int64_t>()];
  }

  Tensor floats(at::IntArrayRef shape) const { return at::randn(shape).to(device); }
  Tensor values(at::IntArrayRef shape) const { return floats(shape).to(dtype); }

  // Rows with a gap between them, as slices of a fused projection have. It may leave them unaligned.
  Tensor strided(std::vector<int64_t> shape) const {
    const int64_t width = shape.back(), gap = pick({1, 8, 8});
    shape.back() += 3 * gap;
    return values(shape).narrow(-1, gap, width);
  }

  double tolerance() const { return dtype == at::kFloat ? 2e-5 : 1.5e-2; }

  // `work` is given the type to compute in. The reference gets float, so that its own rounding does not count.
  void compare(const std::string& what, const std::function<Tensors(at::ScalarType)>& work) const {
    const Tensors actual = work(dtype), expected = with_references([&] { return work(at::kFloat); });
    for (size_t i = 0; i < actual.size(); ++i)
      expect_close(actual[i], expected[i], tolerance(),
                   c10::str(what, " in ", dtype, ", result ", i, actual[i].sizes()));
  }

  // The result, then each input's gradient.
  void compare(const std::string& what, const Tensors& inputs,
               const std::function<Tensor(const Tensors&)>& operation) const {
    Tensor d_out;
    compare(what, [&](at::ScalarType type) {
      const at::AutoGradMode with_gradients(true);
      Tensors leaves;
      for (const Tensor& input : inputs)
        leaves.push_back((type == at::kFloat ? input.to(type) : input).detach().requires_grad_());
      Tensors results = {operation(leaves)};
      if (!d_out.defined()) d_out = values(results[0].sizes());
      results[0].backward(d_out.to(results[0].scalar_type()));
      for (const Tensor& leaf : leaves) results.push_back(leaf.grad());
      return results;
    });
  }

  const at::Device device;
  const at::ScalarType dtype;

 private:
  const bool lifelike_;
};

// Throws if the kernel and its reference disagree. It may rely on the kernels before it in ops::Kernel.
void try_kernel(ops::Kernel kernel, const Trial& trial);

}  // namespace dochop::check
