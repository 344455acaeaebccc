#include "team/team.h"

#include <thread>
#include <torch/csrc/distributed/c10d/FileStore.hpp>
#include <torch/csrc/distributed/c10d/PrefixStore.hpp>
#include <torch/csrc/distributed/c10d/ProcessGroupGloo.hpp>
#include <torch/csrc/distributed/c10d/TCPStore.hpp>
#if defined(USE_C10D_NCCL) && __has_include(<torch/csrc/distributed/c10d/ProcessGroupNCCL.hpp>)
#include <torch/csrc/distributed/c10d/ProcessGroupNCCL.hpp>
using Nccl = c10d::ProcessGroupNCCL;
#elif defined(USE_C10D_NCCL)  // libtorch 2.16 has only the newer group.
#include <torch/csrc/distributed/c10d/nccl2/ProcessGroupNCCL.hpp>
using Nccl = c10d::nccl2::ProcessGroupNCCL;
#endif

namespace dochop {
namespace {

using c10::make_intrusive;
using Backend = c10::intrusive_ptr<c10d::Backend>;
using Store = c10::intrusive_ptr<c10d::Store>;

// Long enough for rank 0 to evaluate by itself. A process that dies is noticed at once, by its closed sockets.
constexpr std::chrono::minutes kPatience(60);

Store open_store(const Place& place) {
  if (!place.file.empty()) return make_intrusive<c10d::FileStore>(place.file, place.size);
  c10d::TCPStoreOptions options;
  options.port = place.port, options.isServer = place.hosts_store, options.waitWorkers = false;
  return make_intrusive<c10d::TCPStore>(place.host, options);
}

Backend join_gloo(const Store& store, const Place& place) {
  using Gloo = c10d::ProcessGroupGloo;
  const auto options = Gloo::Options::create(kPatience);
  options->devices = {place.interface.empty() ? Gloo::createDefaultDevice()
                                              : Gloo::createDeviceForInterface(place.interface)};
  return make_intrusive<Gloo>(store, place.rank, place.size, options);
}

Backend join_nccl([[maybe_unused]] const Store& store, [[maybe_unused]] const Place& place) {
#ifdef USE_C10D_NCCL
  const Backend group = make_intrusive<Nccl>(store, place.rank, place.size);
  group->setBoundDeviceId(place.device);  // The newer group connects here.
  return group;
#else
  fail<Error>("this build cannot use several GPUs, because nccl.h was not found beside libtorch");
#endif
}

void finish(const c10::intrusive_ptr<c10d::Work>& work) {
  for (; !work->isCompleted(); std::this_thread::sleep_for(std::chrono::microseconds(200))) throw_if_aborted();
  try {
    work->wait();
  } catch (const std::exception& cause) {
    fail<Error>("lost contact with another process of this run, which the same command resumes. The cause: ",
                cause.what());
  }
}

}  // namespace

// Waiting is always done in Gloo, which notices a dead process; NCCL would only time out.
struct Team::Groups {
  Backend messages, gradients;
};

Team::Team(const Place& place) {
  const Store store = open_store(place);
  const auto under = [&](const char* name) { return make_intrusive<c10d::PrefixStore>(name + place.attempt, store); };
  const Backend gloo = join_gloo(under("dochop/gloo/"), place);
  groups_.reset(new Groups{gloo, place.device.is_cuda() ? join_nccl(under("dochop/nccl/"), place) : gloo});
}

Team::~Team() = default;

Tensors Team::gather(const Tensor& bytes) {
  const auto gather_equal = [&](const Tensor& own) {
    Tensors inputs = {own};
    std::vector<Tensors> outputs(1);
    for (int rank = 0; rank < groups_->messages->getSize(); ++rank) outputs[0].push_back(at::empty_like(own));
    finish(groups_->messages->allgather(outputs, inputs));
    return outputs[0];
  };
  const Tensor lengths = at::cat(gather_equal(at::tensor({bytes.numel()})));
  Tensors all = gather_equal(at::constant_pad_nd(bytes, {0, lengths.max().item<int64_t>() - bytes.numel()}));
  for (size_t rank = 0; rank < all.size(); ++rank) all[rank] = all[rank].slice(0, 0, lengths[rank].item<int64_t>());
  return all;
}

Tensor Team::broadcast(const Tensor& bytes) {
  Tensors length = {at::tensor({bytes.numel()})};
  finish(groups_->messages->broadcast(length));
  Tensors data = {groups_->messages->getRank() == 0 ? bytes : at::empty(length[0].item<int64_t>(), at::kByte)};
  finish(groups_->messages->broadcast(data));
  return data[0];
}

void Team::average(Tensor& gradient, double count) {
  Tensors total = {at::tensor({count})};
  finish(groups_->messages->allreduce(total));
  Tensors sum = {gradient.mul_(count / std::max(total[0].item<double>(), 1.))};
  finish(groups_->gradients->allreduce(sum));
}

}  // namespace dochop
