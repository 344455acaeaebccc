#include "models/adapter.h"

#include <ATen/CPUGeneratorImpl.h>

namespace dochop {

Adapter::Adapter(const std::vector<std::vector<Module>>& linears, const std::vector<Target>& targets,
                 at::TensorOptions options, uint64_t seed)
    : updates_(linears.size()), dtype_(options.dtype().toScalarType()) {
  struct Place {
    const Module* module;
    Update* update;
    int64_t first_output;
  };
  std::map<std::string, Place> places;
  for (size_t i = 0; i < linears.size(); ++i) {
    updates_[i].owner_ = this;
    for (const Module& module : linears[i]) {
      places[module.name] = {&module, &updates_[i], updates_[i].outputs_};
      updates_[i].outputs_ += module.outputs;
    }
  }

  int64_t size = 0;
  for (const Target& target : targets) {
    const auto place = places.extract(target.module);
    require<ModelError>(!place.empty(), "this model has no linear layer ", target.module, " left to adapt");
    require(target.rank > 0 && target.rank <= 4096, "a rank must be from 1 to 4096, not ", target.rank);
    const auto [module, update, first_output] = place.mapped();
    const Update::Part part{size,           update->rank_, target.rank, first_output, module->outputs,
                            module->inputs, target.scale};
    update->parts_.push_back(parts_[target.module] = part);
    update->rank_ += target.rank;
    size += target.rank * (module->inputs + module->outputs);
    adapts_tower_ |= module->in_tower;
  }

  weights = at::zeros({size}, at::kFloat);
  const at::Generator generator = at::detail::createCPUGenerator(seed);
  for (const auto& [name, part] : parts_) {
    part.a(weights).uniform_(-1 / std::sqrt(part.inputs), 1 / std::sqrt(part.inputs), generator);
  }
  weights = weights.to(options.device());
  refresh();
}

void Adapter::refresh() {
  for (Update& update : updates_) {
    if (update.parts_.empty()) continue;
    Tensors downs;
    const Tensor up = at::zeros({update.outputs_, update.rank_}, weights.options());
    for (const Update::Part& part : update.parts_) {
      downs.push_back(part.a(weights));
      up.narrow(0, part.first_output, part.outputs)
          .narrow(1, part.first_rank, part.rank)
          .add_(part.b(weights), part.scale);
    }
    update.down = ops::Matrix(at::cat(downs), dtype_);
    update.up = ops::Matrix(up, dtype_);
  }
}

Tensor Adapter::difference(const std::string& module) const {
  require(parts_.contains(module), "the adapter does not change ", module);
  const Update::Part& part = parts_.at(module);
  return part.b(weights).mm(part.a(weights)) * part.scale;
}

void Adapter::Update::add_gradient(const Tensor& d_down, const Tensor& d_up_transposed) const {
  for (const Part& part : parts_) {
    part.a(owner_->gradient).add_(d_down.narrow(0, part.first_rank, part.rank));
    const Tensor d_b = d_up_transposed.narrow(0, part.first_rank, part.rank).narrow(1, part.first_output, part.outputs);
    part.b(owner_->gradient).add_(d_b.t(), part.scale);
  }
}

}  // namespace dochop
