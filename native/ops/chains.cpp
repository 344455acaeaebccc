#include "ops/chains.h"

#include "ops/attention.h"
#include "ops/autograd.h"

namespace dochop::ops {
namespace {

Sequences sequences(const std::vector<int32_t>& bounds, at::Device device) {
  int64_t longest = 0;
  for (size_t i = 1; i < bounds.size(); ++i) longest = std::max<int64_t>(longest, bounds[i] - bounds[i - 1]);
  return {to_tensor(bounds, device), longest};
}

// A prompt's keys get a gradient from every chain, which bfloat16 would sum badly.
Tensor gather(const Tensor& x, const Tensor& rows) {
  return differentiable(x.detach().index_select(0, rows), {x}, [=](const Tensor& d_out) -> Tensors {
    return {at::zeros(x.sizes(), x.options().dtype(at::kFloat)).index_add_(0, rows, d_out.to(at::kFloat))};
  });
}

}  // namespace

Chains::Chains(const Visibility& forest, int64_t queries) {
  const std::vector<int32_t> first = to_vector<int32_t>(forest.first), end = to_vector<int32_t>(forest.end);
  std::vector<int32_t> query_bounds = {0}, key_bounds = {0}, keys;
  std::vector<int32_t> seen;  // the keys that the latest query sees, root first
  for (size_t query = 0, next = 0; query <= size_t(queries); ++query) {
    size_t staying = seen.size();
    while (staying > 0 && size_t(end[seen[staying - 1]]) <= query) --staying;
    std::vector<int32_t> arriving;
    for (; next < first.size() && size_t(first[next]) <= query; ++next) {
      if (size_t(end[next]) > query) arriving.push_back(next);
    }
    if (query > 0 && (staying < seen.size() || arriving.size() != 1)) {
      keys.insert(keys.end(), seen.begin(), seen.end());
      query_bounds.push_back(query), key_bounds.push_back(keys.size());
    }
    seen.resize(staying);
    seen.insert(seen.end(), arriving.begin(), arriving.end());
  }
  const at::Device device = forest.first.device();
  queries_ = sequences(query_bounds, device), keys_ = sequences(key_bounds, device);
  rows_ = forest.slots.defined() ? forest.slots.index_select(0, to_tensor(keys, device)) : to_tensor(keys, device);
}

// The copies are made again for the backward pass, rather than kept.
Tensor Chains::attend(const Gpu& gpu, const Tensor& q, const Tensor& k, const Tensor& v) const {
  const auto flash = [&gpu, chains = *this](const Tensors& in) {
    return gpu.flash(in[0], gather(in[1], chains.rows_), gather(in[2], chains.rows_), chains.queries_, chains.keys_);
  };
  return checkpoint(flash, {q, k, v});
}

}  // namespace dochop::ops
