#include "ops/delta_net.h"

#include "ops/attention.h"
#include "ops/delta.h"
#include "ops/views.h"

namespace dochop::ops {
namespace {

std::vector<int32_t> history_of(const std::vector<Segment>& segments, int64_t taps) {
  std::vector<int32_t> history;
  int32_t next_tail_row = segments.back().end;
  for (const Segment& segment : segments) {
    for (int64_t row = segment.begin; row < segment.end; ++row) {
      const int64_t parent = row > segment.begin   ? row - 1
                             : segment.parent >= 0 ? segments[segment.parent].end - 1
                                                   : -1;
      for (int64_t tap = 1; tap < taps; ++tap)
        history.push_back(parent >= 0 ? history[parent * taps + tap] : segment.before ? next_tail_row++ : -1);
      history.push_back(row);
    }
  }
  return history;
}

// Empty if the segments branch.
std::vector<cuda::DeltaLink> links_of(const std::vector<Segment>& segments) {
  std::vector<cuda::DeltaLink> links(segments.back().end, {.continues = true,
                                                           .memory_before = nullptr,
                                                           .tail_before = nullptr,
                                                           .memory_after = nullptr,
                                                           .tail_after = nullptr});
  for (const Segment& segment : segments) {
    const auto& [begin, end, parent, before, after] = segment;
    if (parent >= 0 && &segments[parent] != &segment - 1) return {};
    links[begin].continues = parent >= 0;
    if (before)
      links[begin].memory_before = raw::floats(before->memory), links[begin].tail_before = before->tail.data_ptr();
    if (after)
      links[end - 1].memory_after = raw::floats(after->memory), links[end - 1].tail_after = after->tail.data_ptr();
  }
  return links;
}

Tensor step(const DeltaNet& net, const Tensor& projected, const Tensor& links) {
  const auto& [key_heads, value_heads, key_width, value_width, taps] = net.sizes;
  const Tensor out = at::empty({projected.size(0), net.sizes.values()}, projected.options());
  gpu_of(projected.device())
      ->kernels.delta_step({projected.size(0), key_heads, value_heads, key_width, value_width, taps, net.layer,
                            reinterpret_cast<const cuda::DeltaLink*>(raw::longs(links)), raw::rows(projected),
                            raw::rows(out), raw::floats(net.filter), raw::floats(net.decay_rate),
                            raw::floats(net.step_bias), raw::floats(net.norm.weight), net.norm.epsilon});
  return out;
}

// The convolution's outputs. Also writes the tails that the pass is to leave.
Tensor convolve_along(const DeltaNet& net, const Tensor& rows, const Recurrence& recurrence) {
  Tensors all = {rows};
  for (const Segment& segment : recurrence.segments) {
    if (segment.before) all.push_back(segment.before->tail[net.layer]);
  }
  const Tensor inputs = all.size() > 1 ? at::cat(all) : rows;
  for (const Segment& segment : recurrence.segments) {
    if (!segment.after) continue;
    const Tensor latest = recurrence.history[segment.end - 1].slice(0, 1);
    Tensor tail = segment.after->tail[net.layer];
    at::index_select_out(tail, inputs, 0, segment.before ? latest : latest.clamp_min(0));
    if (!segment.before) tail.masked_fill_((latest < 0).unsqueeze(1), 0);
  }
  return convolve(inputs, recurrence.history, net.filter);
}

}  // namespace

Recurrence::Recurrence(std::vector<Segment> all, int64_t taps, at::Device device)
    : segments(std::move(all)), history(to_tensor(history_of(segments, taps), device).view({-1, taps})) {
  if (!segments.back().after || segments.back().end > kMostDecodeRows) return;
  if (const std::vector<cuda::DeltaLink> rows = links_of(segments); !rows.empty()) links = to_table(rows, device);
}

bool has_delta_step(at::Device device, const DeltaSizes& sizes) {
  return gpu_for(Kernel::kDeltaStep, device) && sizes.value_width % 4 == 0 &&
         sizes.convolution_taps <= cuda::kMostDeltaTaps &&
         std::max(sizes.key_width, sizes.value_width) <= cuda::kMostDeltaWidth;
}

Tensor DeltaNet::operator()(const Tensor& projected, const Recurrence& recurrence) const {
  if (recurrence.links.defined() && has_delta_step(projected.device(), sizes))
    return step(*this, projected, recurrence.links);

  const Tensors parts =
      projected.split_with_sizes({sizes.channels(), sizes.values(), sizes.value_heads, sizes.value_heads}, 1);
  const Tensor beta = parts[2].to(at::kFloat).sigmoid(), log_decay = decay_rate * at::softplus(parts[3] + step_bias);
  const Tensors qkv =
      convolve_along(*this, parts[0], recurrence).split_with_sizes({sizes.keys(), sizes.keys(), sizes.values()}, 1);
  std::vector<Run> runs;
  for (const auto& [begin, end, parent, before, after] : recurrence.segments)
    runs.push_back(
        {begin, end, parent, before ? before->memory[layer] : Tensor(), after ? after->memory[layer] : Tensor()});
  const Tensor read = delta_rule(qkv[0].unflatten(1, {-1, sizes.key_width}), qkv[1].unflatten(1, {-1, sizes.key_width}),
                                 qkv[2].unflatten(1, {-1, sizes.value_width}), log_decay, beta, runs);
  return gate(norm(read).flatten(1), parts[1], Opening::kSilu);
}

}  // namespace dochop::ops
