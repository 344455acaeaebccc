#include "test/test.h"

namespace dochop::cuda::host {
Kernels kernels();
}

namespace dochop::test {
namespace {

Tensor flash(const Tensor& q, const Tensor& k, const Tensor& v, const ops::Sequences& queries,
             const ops::Sequences& keys) {
  require<Error>(q.scalar_type() == at::kBFloat16 && q.size(2) % 8 == 0 && q.size(2) <= 256, "flash would refuse this");
  const auto cut = [](const Tensor& x, const ops::Sequences& sequences) {
    const std::vector<int64_t> lengths = to_vector<int64_t>(sequences.bounds.diff());
    require<Error>(std::ranges::max(lengths) == sequences.longest, "the longest sequence is misstated");
    return x.to(at::kFloat).transpose(0, 1).split_with_sizes(lengths, 1);
  };
  const Tensors qs = cut(q, queries), ks = cut(k, keys), vs = cut(v, keys);
  Tensors outs;
  for (size_t i = 0; i < qs.size(); ++i) {
    const Tensor lower_right = at::ones({qs[i].size(1), ks[i].size(1)}, at::kBool).tril(ks[i].size(1) - qs[i].size(1));
    outs.push_back(
        at::scaled_dot_product_attention(qs[i], ks[i], vs[i], lower_right, 0, false, {}, /*enable_gqa=*/true));
  }
  return at::cat(outs, 1).transpose(0, 1).contiguous().to(q.scalar_type());
}

Tensor wide_product(const Tensor& base, const Tensor& a, const Tensor& b) {
  require<Error>(a.scalar_type() == at::kBFloat16 && b.scalar_type() == at::kBFloat16, "cuBLAS would refuse this");
  const Tensor product = a.to(at::kFloat).mm(b.to(at::kFloat));
  return base.defined() ? product + base : product;
}

// As a graph does, it writes every result over the one before.
ops::Work capture(ops::Work work) {
  return [work, result = Tensor()]() mutable {
    ++replays;
    return result.defined() ? result.copy_(work()) : result = work();
  };
}

}  // namespace

ops::Gpu host_gpu() { return {cuda::host::kernels(), flash, wide_product, capture}; }

}  // namespace dochop::test
