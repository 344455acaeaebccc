#include "models/weights.h"

#include <ATen/CPUGeneratorImpl.h>
#include <c10/util/ScopeExit.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <numeric>

namespace dochop {

Tensor StoredTensor::map() const {
  const int descriptor = open(file.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) fail<ModelError>("cannot open ", file, ": ", std::strerror(errno));
  const auto close_file = c10::make_scope_exit([&] { close(descriptor); });
  const int64_t item = c10::elementSize(dtype);
  const double needed = std::accumulate(shape.begin(), shape.end(), double(item), std::multiplies<double>());
  require<ModelError>(offset >= 0 && needed > 0 && offset + needed <= lseek(descriptor, 0, SEEK_END), file,
                      " is too short to hold ", name);
  const int64_t bytes = needed;

  const int64_t lead = offset % sysconf(_SC_PAGESIZE);
  void* pages = mmap(nullptr, lead + bytes, PROT_READ, MAP_PRIVATE | MAP_POPULATE, descriptor, offset - lead);
  if (pages == MAP_FAILED) fail<ModelError>("cannot map ", file, ": ", std::strerror(errno));
  const Tensor raw =
      at::from_blob(static_cast<char*>(pages) + lead, {bytes}, [=](void*) { munmap(pages, lead + bytes); }, at::kByte);
  return (offset % item == 0 ? raw : raw.clone()).view(dtype).view(shape);
}

Weights::Weights(const std::vector<StoredTensor>& tensors, at::TensorOptions options) : options_(options) {
  for (const StoredTensor& tensor : tensors) {
    require<ModelError>(untaken_.emplace(tensor.name, tensor).second, "the checkpoint holds ", tensor.name, " twice");
  }
}

Weights Weights::random(at::TensorOptions options) {
  Weights weights({}, options);
  weights.generator_ = at::detail::createCPUGenerator(0);
  return weights;
}

Tensor Weights::take(const std::string& name, at::IntArrayRef shape) {
  if (generator_) {
    // Matrices keep activations near unit size; vectors lie around 1, as norms do.
    const double limit = shape.size() > 1 ? std::sqrt(3. * shape[0] / c10::multiply_integers(shape)) : 0.5;
    const double centre = shape.size() > 1 ? 0 : 1;
    // Drawing is slow, so a large tensor repeats a run of odd length.
    const int64_t count = c10::multiply_integers(shape), run = std::min<int64_t>(count, (1 << 20) + 1);
    const Tensor values = at::empty({run}).uniform_(centre - limit, centre + limit, generator_).to(options_);
    const Tensor all = at::empty({count}, options_);
    for (const Tensor& part : all.split(run)) part.copy_(values.narrow(0, 0, part.numel()));
    return all.view(shape);
  }
  const auto entry = untaken_.extract(name);
  require<ModelError>(!entry.empty(), "the checkpoint lacks ", name);
  const StoredTensor& stored = entry.mapped();
  require<ModelError>(shape.equals(stored.shape), name, " has shape ", at::IntArrayRef(stored.shape),
                      ", but the config implies ", shape);
  return stored.map().to(device(), stored.dtype == at::kHalf ? at::kFloat : stored.dtype);
}

Tensor Weights::take_floats(const std::string& name, at::IntArrayRef shape) {
  return take(name, shape).to(at::kFloat, /*non_blocking=*/false, /*copy=*/true);
}

void Weights::require_all_taken() const {
  if (untaken_.empty()) return;
  fail<ModelError>("the checkpoint holds ", untaken_.size(), " tensor(s) that its config does not explain, such as ",
                   untaken_.begin()->first);
}

}  // namespace dochop
