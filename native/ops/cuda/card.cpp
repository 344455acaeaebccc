// All that touches libtorch's CUDA build: streams, graphs, flash attention and the caching allocator.
#include <ATen/cuda/CUDAGraph.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAGuard.h>

#include <deque>

#include "ops/cpu/arena.h"

namespace dochop::cuda {

namespace card {
Kernels kernels();
}

void* stream() { return c10::cuda::getCurrentCUDAStream().stream(); }

void check_launch(int status) {
  if (status != cudaSuccess) fail<Error>("a CUDA kernel failed: ", cudaGetErrorString(cudaError_t(status)));
}

}  // namespace dochop::cuda

namespace dochop::ops {
namespace {

namespace allocator = c10::cuda::CUDACachingAllocator;

Tensor flash(const Tensor& q, const Tensor& k, const Tensor& v, const Sequences& queries, const Sequences& keys) {
  return std::get<0>(at::_flash_attention_forward(q, k, v, queries.bounds, keys.bounds, queries.longest, keys.longest,
                                                  /*dropout_p=*/0, /*is_causal=*/true, /*return_debug_mask=*/false));
}

Tensor wide_product(const Tensor& base, const Tensor& a, const Tensor& b) {
  return base.defined() ? at::addmm(base, a, b, at::kFloat) : at::mm(a, b, at::kFloat);
}

Work capture(Work work);

class CudaDevice final : public Device {
 public:
  // Never destroyed: at exit, CUDA may be gone already.
  static CudaDevice& at(c10::DeviceIndex index) {
    static auto* const all = [] {
      at::globalContext().lazyInitDevice(at::kCUDA);
      auto* devices = new std::deque<CudaDevice>;
      for (c10::DeviceIndex i = 0; i < c10::cuda::device_count(); ++i) devices->emplace_back(i);
      return devices;
    }();
    require(index >= 0 && index < std::ssize(*all), "there is no GPU number ", int{index});
    return (*all)[index];
  }

  explicit CudaDevice(c10::DeviceIndex index) : index_(index) {}

  Gpu* select() override { return c10::cuda::set_device(index_), &gpu_; }
  void wait() override { select(), c10::cuda::device_synchronize(); }
  void trim() override { allocator::emptyCache(); }

  int64_t take_peak() override {
    const int64_t peak = allocator::getDeviceStats(index_).allocated_bytes[0].peak;
    allocator::resetPeakStats(index_);
    return peak;
  }

  void limit(int64_t bytes) override {
    allocator::setMemoryFraction(std::min(1., double(bytes) / cards()[index_].bytes), index_);
  }

  // Graphs replay one at a time, so they share a pool of memory. libtorch reuses a pool only while some graph holds
  // it, and only on one stream: hence `latest_` and `capturing_`.
  Work capture(const Work& work) {
    const std::lock_guard lock(mutex_);
    if (!capturing_) capturing_ = c10::cuda::getStreamFromPool(false, index_);
    const c10::cuda::CUDAStreamGuard on_side_stream(*capturing_);
    // cuBLAS sets itself up for a stream on first use, which a capture may not contain.
    const Tensor square = at::zeros({64, 64}, at::Device(at::kCUDA, index_));
    square.addmm(square, square), at::addmm(square[0], square, square), wait();

    const auto graph = std::make_shared<at::cuda::CUDAGraph>();
    graph->capture_begin(latest_ ? latest_->pool() : at::cuda::graph_pool_handle(), cudaStreamCaptureModeThreadLocal);
    Tensor result;
    std::exception_ptr failure;
    try {
      result = work();
    } catch (...) {
      failure = std::current_exception();
    }
    graph->capture_end();
    latest_ = graph;
    if (failure) std::rethrow_exception(failure);
    return [graph, result] { return graph->replay(), result; };
  }

 private:
  const c10::DeviceIndex index_;
  Gpu gpu_{cuda::card::kernels(), flash, wide_product, ops::capture};
  std::mutex mutex_;
  std::optional<c10::cuda::CUDAStream> capturing_;
  std::shared_ptr<at::cuda::CUDAGraph> latest_;
};

Work capture(Work work) { return CudaDevice::at(c10::cuda::current_device()).capture(work); }

}  // namespace

Device& Device::of(at::Device device) { return device.is_cpu() ? cpu::arena() : CudaDevice::at(device.index()); }

bool has_cuda_kernels() { return true; }

std::vector<Card> cards() {
  static const std::vector<Card> all = [] {
    std::vector<Card> found;
    for (int index = 0; index < c10::cuda::device_count(); ++index) {
      cudaDeviceProp card;
      C10_CUDA_CHECK(cudaGetDeviceProperties(&card, index));
      found.push_back({card.name, int64_t(card.totalGlobalMem), 10 * card.major + card.minor});
    }
    return found;
  }();
  return all;
}

}  // namespace dochop::ops
