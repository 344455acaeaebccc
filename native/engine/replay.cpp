#include "engine/replay.h"

namespace dochop {
namespace {

constexpr int64_t kSizes[] = {8, 16, 32, 64, ops::kMostDecodeRows};

// Writes `values`, then `filler`, into a buffer of `size` rows that never moves.
void fill(Tensor& buffer, int64_t size, at::Device device, const Tensor& values, int64_t filler = 0) {
  if (!values.defined()) return;
  std::vector<int64_t> shape = values.sizes().vec();
  shape[0] = size;
  if (!buffer.defined()) buffer = at::empty(shape, values.options().device(device));
  const Tensor padded = at::empty(shape, values.options().pinned_memory(device.is_cuda())).fill_(filler);
  padded.narrow(0, 0, values.size(0)).copy_(values);
  buffer.copy_(padded, /*non_blocking=*/true);
}

Tensor run(const Model& model, Pass& pass) { return model.decoder.logits(model.decoder(pass)); }

void replace_tokens(const Pass& pass, const Tensor& tokens) {
  if (tokens.defined()) pass.tokens.index_copy_(0, pass.wanted.narrow(0, 0, tokens.numel()), tokens);
}

}  // namespace

bool Replay::is_available() const {
  const DecoderSpec& spec = model_.spec.decoder;
  return ops::gpu_for(ops::Kernel::kGraphs, model_.device()) &&
         ops::has_decode_attention(model_.device(), spec.head_width) &&
         (!spec.delta || ops::has_delta_step(model_.device(), *spec.delta));
}

Tensor Replay::logits(const Layout& layout, const Tensor& tokens) {
  if (is_available() && layout.row_count() <= ops::kMostDecodeRows && !layout.has_pictures()) {
    const Pass pass = layout.pass(at::kCPU);
    const bool branches = model_.spec.decoder.delta && !pass.recurrence.links.defined();
    if (!branches && pass.wanted.numel() <= ops::kMostDecodeRows) return replay(pass, tokens);
  }
  Pass pass = layout.pass(model_.device());
  replace_tokens(pass, tokens);
  return run(model_, pass);
}

// A padding row sees no key, keeps no state, and writes to the cache's spare slot. No row sees a padding key.
Tensor Replay::replay(const Pass& on_host, const Tensor& tokens) {
  const int64_t rows = *std::ranges::lower_bound(kSizes, std::max(on_host.tokens.numel(), on_host.wanted.numel()));
  const int64_t keys = on_host.cache->capacity();
  const at::Device device = model_.device();
  Graph& graph = graphs_[rows];
  if (!graph.pass) graph.pass = std::make_shared<Pass>();
  Pass& pass = *graph.pass;
  pass.cache = on_host.cache, pass.lora = on_host.lora;
  fill(pass.tokens, rows, device, on_host.tokens);
  fill(pass.positions, rows, device, on_host.positions);
  fill(pass.wanted, rows, device, on_host.wanted);
  fill(pass.slots, rows, device, on_host.slots, /*filler=*/keys);
  fill(pass.recurrence.links, rows, device, on_host.recurrence.links);
  fill(pass.visibility.first, keys, device, on_host.visibility.first);
  fill(pass.visibility.end, keys, device, on_host.visibility.end);
  fill(pass.visibility.slots, keys, device, on_host.visibility.slots);
  replace_tokens(pass, tokens);
  if (graph.replay) return graph.replay();

  // The first pass of a size runs plainly, which loads its kernels. Capturing computes nothing.
  const ops::Work work = [&model = model_, buffers = graph.pass] { return run(model, *buffers); };
  const Tensor logits = work();
  graph.replay = ops::gpu_of(device)->capture(work);
  return logits;
}

}  // namespace dochop
