// The functions that JavaScript calls. Each takes one object, reads it here, and computes on the worker.
#include "addon/arguments.h"
#include "addon/call.h"
#include "addon/devices.h"
#include "ops/cpu/arena.h"

namespace dochop::addon {
namespace {

using Napi::Env;
using Napi::Value;

// An adapter, with the model whose layers it numbers.
struct Policy {
  Policy(std::shared_ptr<Model> base, const std::vector<Adapter::Target>& targets, uint64_t seed)
      : model(base), adapter(base->linears, targets, base->options, seed) {}

  at::Device device() const { return adapter.weights.device(); }

  Tensor& tensor(const std::string& name) {
    if (name == "moments") return optimizer.moments(adapter);
    require(name == "weights" || (name == "gradient" && adapter.gradient.defined()), "the adapter has no ", name);
    return name == "weights" ? adapter.weights : adapter.gradient;
  }

  std::weak_ptr<Model> model;
  Adapter adapter;
  AdamW optimizer;
};

// The call's model, and its adapter if it names one.
std::pair<std::shared_ptr<Model>, std::shared_ptr<Adapter>> read_policy(const Reader& in) {
  const auto model = in["model"].handle<Model>();
  if (in["adapter"].absent()) return {model, nullptr};
  const auto policy = in["adapter"].handle<Policy>();
  require<ModelError>(policy->model.lock() == model, "the adapter belongs to another loaded model");
  return {model, {policy, &policy->adapter}};
}

Result scored_result(Scored scored) {
  return [scored = std::move(scored)](Env env) {
    return make_object(
        env, {{"logprobs", make_list(env, scored.logprobs, [&](const auto& row) { return make_numbers(env, row); })},
              {"loss", Value::From(env, scored.loss)},
              {"count", Value::From(env, scored.count)},
              {"rows", Value::From(env, scored.rows)}});
  };
}

template <class T>
Result array_result(const Tensor& tensor) {
  return [copy = tensor.to(at::kCPU, /*non_blocking=*/false, /*copy=*/true, at::MemoryFormat::Contiguous)](Env env) {
    return make_array<T>(env, copy);
  };
}

Value load_model(Env env, const Reader& in) {
  const auto dtype = in["dtype"].choice<at::ScalarType>({{"fp32", at::kFloat}, {"bf16", at::kBFloat16}});
  const auto options = at::TensorOptions(read_device(in["device"])).dtype(dtype);
  const auto stored = in["tensors"].absent() ? std::nullopt : std::optional(in["tensors"].list(read_stored_tensor));
  return run_later(env, [spec = read_spec(in["spec"]), stored, options]() -> Result {
    const Weights weights = stored ? Weights(*stored, options) : Weights::random(options);
    return [model = std::make_shared<Model>(spec, weights)](Env js) {
      std::vector<Module> modules;
      for (const auto& linear : model->linears) modules.insert(modules.end(), linear.begin(), linear.end());
      return make_object(js, {{"handle", make_handle(js, model)},
                              {"modules", make_list(js, modules, [&](const Module& module) {
                                 return make_object(js, {{"name", Value::From(js, module.name)},
                                                         {"outputs", Value::From(js, module.outputs)},
                                                         {"inputs", Value::From(js, module.inputs)},
                                                         {"inTower", Value::From(js, module.in_tower)}});
                               })}});
    };
  });
}

template <class T>
Value dispose(Env env, const Reader& handle) {
  return run_later(env, [held = std::move(handle.handle<T>())]() mutable -> Result {
    const at::Device device = held->device();
    held.reset();
    cpu::arena().trim(), ops::Device::of(device).trim();
    return nullptr;
  });
}

Value create_image(Env env, const Reader& in) {
  const auto model = in["model"].handle<Model>();
  require(model->tower != nullptr, "this model takes no images");
  const Tensor pixels = read_pixels(in["pixels"]);
  const auto image =
      std::make_shared<Image>(model->tower, pixels, read_image_plan(in["plan"]), in["forAdaptedTower"].flag());
  return make_handle(env, image, pixels.nbytes());
}

Value encode_images(Env env, const Reader& in) {
  const auto images = in["images"].list([](const Reader& image) { return image.handle<Image>(); });
  return run_later(env, [images]() -> Result {
    for (const auto& image : images) image->features(nullptr, false);
    return nullptr;
  });
}

Value resize(Env env, const Reader& in) {
  return run_later(env, [pixels = read_pixels(in["pixels"]), plan = read_image_plan(in["plan"])] {
    return array_result<uint8_t>(at::flatten_dense_tensors(plan.views(pixels)));
  });
}

Value create_adapter(Env env, const Reader& in) {
  return run_later(env,
                   [model = in["model"].handle<Model>(), targets = in["targets"].list(read_target),
                    seed = in["seed"].integer()]() -> Result {
                     return [policy = std::make_shared<Policy>(model, targets, seed)](Env js) {
                       return make_handle(js, policy);
                     };
                   });
}

Value read_adapter(Env env, const Reader& in) {
  return run_later(env, [policy = in["adapter"].handle<Policy>(), name = in["tensor"].text()] {
    return array_result<float>(policy->tensor(name));
  });
}

Value write_adapter(Env env, const Reader& in) {
  return run_later(env,
                   [policy = in["adapter"].handle<Policy>(), name = in["tensor"].text(),
                    values = in["values"].tensor<float>()]() -> Result {
                     const Tensor target = policy->tensor(name).view(-1);
                     require(target.numel() == values.numel(), "the adapter has ", target.numel(), " ", name, ", not ",
                             values.numel());
                     target.copy_(values);
                     policy->adapter.refresh();
                     return nullptr;
                   });
}

Value merge_tensor(Env env, const Reader& in) {
  const std::string module = in["module"].absent() ? "" : in["module"].text();
  return run_later(env, [module, policy = in["adapter"].handle<Policy>(), stored = read_stored_tensor(in["tensor"]),
                         dtype = read_stored_type(in["dtype"])] {
    const Tensor merged = module.empty() ? stored.map() : stored.map() + policy->adapter.difference(module).cpu();
    return array_result<uint8_t>(merged.to(dtype));
  });
}

auto watcher_of(Napi::Function callback) {
  return [listener = std::make_shared<Listener>(callback)](size_t request, size_t sample, size_t from,
                                                           const Tokens& tokens) {
    listener->tell([=](Env js) {
      return make_object(js, {{"request", Value::From(js, request)},
                              {"sample", Value::From(js, sample)},
                              {"from", Value::From(js, from)},
                              {"tokens", make_numbers(js, tokens)}});
    });
  };
}

Value generate(Env env, const Reader& in) {
  const auto [model, adapter] = read_policy(in);
  Generation generation = read_generation(in, *model);
  if (!in["watch"].absent()) generation.watch = watcher_of(in["watch"].function());
  const Call call(env, in["resume"].function());
  generation.resume = [call](const Tokens& tokens) { return call.ask(tokens); };
  generation.aborted = call.aborted;
  generation.done = [call](Generation& finished, std::exception_ptr error) {
    const auto result = [requests = std::move(finished.requests)](Env js) {
      return make_list(js, requests, [&](const Generation::Request& request) {
        return make_list(js, request.completions, [&](const Completion& completion) {
          return make_object(js, {{"tokens", make_numbers(js, completion.tokens)},
                                  {"given", make_numbers(js, completion.given)},
                                  {"logprobs", make_numbers(js, completion.logprobs)},
                                  {"finish", Value::From(js, completion.stopped ? "stop" : "length")}});
        });
      });
    };
    call.settle(result, error);
  };
  worker(env).generate(model, adapter, std::move(generation));
  return call.pending();
}

Value score_groups(Env env, const Reader& in) {
  const auto policy = read_policy(in);
  return run_later(env, [policy, groups = in["groups"].list(read_group), batching = read_batching(in["batching"]),
                         distribution = read_distribution(in["distribution"], *policy.first)] {
    return scored_result(score(*policy.first, policy.second.get(), samples_of(groups), distribution, batching));
  });
}

Value backpropagate_loss(Env env, const Reader& in) {
  const auto policy = read_policy(in);
  require(policy.second != nullptr, "training needs an adapter");
  const auto groups = in["groups"].list(read_group);
  const Batching batching = read_batching(in["batching"]);
  if (in["loss"]["kind"].text() == "sft") {
    return run_later(env, [=] { return scored_result(sft(*policy.first, *policy.second, groups, batching)); });
  }
  if (in["loss"]["kind"].text() == "dpo") {
    return run_later(env, [=, pairs = in["loss"]["pairs"].list(read_pair), beta = in["loss"]["beta"].number()] {
      return scored_result(dpo(*policy.first, *policy.second, groups, batching, pairs, beta));
    });
  }
  return run_later(env, [=, settings = read_grpo_settings(in["loss"]),
                         distribution = read_distribution(in["loss"]["distribution"], *policy.first)] {
    return scored_result(grpo(*policy.first, *policy.second, groups, distribution, batching, settings));
  });
}

Value step_optimizer(Env env, const Reader& in) {
  return run_later(env, [policy = in["adapter"].handle<Policy>(), step = read_step(in["step"])]() -> Result {
    return [norm = policy->optimizer.step(policy->adapter, step)](Env js) { return Value::From(js, norm); };
  });
}

Value embed_prompts(Env env, const Reader& in) {
  return run_later(env, [policy = read_policy(in), prompts = in["prompts"].list(read_prompt)] {
    return array_result<float>(embed(*policy.first, policy.second.get(), prompts, {}));
  });
}

Value join_team(Env env, const Reader& in) {
  return run_later(env, [place = read_place(in)]() -> Result {
    return [team = std::make_shared<Team>(place)](Env js) { return make_handle(js, team); };
  });
}

Value leave_team(Env env, const Reader& in) {
  return run_later(env,
                   [team = std::move(in["team"].handle<Team>())]() mutable -> Result { return team.reset(), nullptr; });
}

Value gather(Env env, const Reader& in) {
  return run_later(env, [team = in["team"].handle<Team>(), bytes = in["bytes"].tensor<uint8_t>()]() -> Result {
    return [all = team->gather(bytes)](Env js) {
      return make_list(js, all, [&](const Tensor& each) { return make_array<uint8_t>(js, each); });
    };
  });
}

Value broadcast(Env env, const Reader& in) {
  return run_later(env, [team = in["team"].handle<Team>(), bytes = in["bytes"].tensor<uint8_t>()] {
    return array_result<uint8_t>(team->broadcast(bytes));
  });
}

Value average_gradient(Env env, const Reader& in) {
  return run_later(
      env,
      [team = in["team"].handle<Team>(), policy = in["adapter"].handle<Policy>(),
       count = in["count"].number()]() -> Result { return team->average(policy->tensor("gradient"), count), nullptr; });
}

Napi::Object initialise(Env env, Napi::Object exports) {
  cpu::install_arena();
  const auto define = [&](const char* name, Value (*function)(Env, const Reader&)) {
    exports.Set(name, Napi::Function::New(env, [=](const Napi::CallbackInfo& info) {
                  try {
                    return function(info.Env(), Reader(info[0], name));
                  } catch (...) {
                    throw to_javascript(info.Env(), std::current_exception());
                  }
                }));
  };
  define("describe", describe);
  define("checkKernels", check_kernels);
  define("measureCeilings", measure_ceilings);
  define("timeKernels", time_kernels);
  define("takePeak", take_peak);
  define("limitMemory", limit_memory);
  define("loadModel", load_model);
  define("disposeModel", [](Env js, const Reader& in) { return dispose<Model>(js, in["model"]); });
  define("createImage", create_image);
  define("encodeImages", encode_images);
  define("resize", resize);
  define("createAdapter", create_adapter);
  define("disposeAdapter", [](Env js, const Reader& in) { return dispose<Policy>(js, in["adapter"]); });
  define("readAdapter", read_adapter);
  define("writeAdapter", write_adapter);
  define("mergeTensor", merge_tensor);
  define("generate", generate);
  define("score", score_groups);
  define("backpropagate", backpropagate_loss);
  define("step", step_optimizer);
  define("embed", embed_prompts);
  define("joinTeam", join_team);
  define("leaveTeam", leave_team);
  define("gather", gather);
  define("broadcast", broadcast);
  define("averageGradient", average_gradient);
  define("stop", [](Env js, const Reader&) -> Value { return stop_worker(js), js.Undefined(); });
  return exports;
}

}  // namespace

NODE_API_MODULE(dochop, initialise)

}  // namespace dochop::addon
