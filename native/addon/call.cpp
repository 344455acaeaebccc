#include "addon/call.h"

#include <future>

namespace dochop::addon {
namespace {

struct State {
  std::optional<Worker> worker;
  std::vector<std::weak_ptr<std::atomic<bool>>> abort_flags;
};

State& state(Napi::Env env) {
  if (!env.GetInstanceData<State>()) env.SetInstanceData(new State);
  return *env.GetInstanceData<State>();
}

Napi::Error make_error(Napi::Env env, const char* code, const char* message) {
  Napi::Error error = Napi::Error::New(env, message);
  error.Set("code", code);
  return error;
}

}  // namespace

Napi::Error to_javascript(Napi::Env env, std::exception_ptr error) {
  try {
    std::rethrow_exception(error);
  } catch (const Napi::Error& thrown) {
    return thrown;
  } catch (const InputError& thrown) {
    return make_error(env, "InputError", thrown.what());
  } catch (const ModelError& thrown) {
    return make_error(env, "ModelError", thrown.what());
  } catch (const c10::OutOfMemoryError& thrown) {
    return make_error(env, "MemoryError", thrown.what_without_backtrace());
  } catch (const c10::Error& thrown) {
    return make_error(env, "EngineError", thrown.what_without_backtrace());
  } catch (const std::exception& thrown) {
    return make_error(env, "EngineError", thrown.what());
  }
}

Call::Call(Napi::Env env, Napi::Function callback)
    : deferred_(env), channel_(Napi::ThreadSafeFunction::New(env, callback, "dochop", 0, 1)) {
  auto& flags = state(env).abort_flags;
  std::erase_if(flags, [](const auto& flag) { return flag.expired(); });
  flags.push_back(aborted);
  // Cleanup hooks run newest first, so this one stops the thread before the channel that it would use is closed.
  static constexpr auto kStop = [](void* owner) { stop_worker(static_cast<napi_env>(owner)); };
  napi_remove_env_cleanup_hook(env, kStop, env);
  napi_add_env_cleanup_hook(env, kStop, env);
}

Napi::Value Call::pending() const {
  const Napi::Env env = deferred_.Env();
  const auto abort = Napi::Function::New(env, [flag = aborted](const Napi::CallbackInfo&) { *flag = true; });
  return make_object(env, {{"promise", deferred_.Promise()}, {"abort", abort}});
}

Tokens Call::ask(const Tokens& tokens) const {
  const auto answer = std::make_shared<std::promise<Tokens>>();
  std::future<Tokens> future = answer->get_future();
  channel_.NonBlockingCall([=, flag = aborted](Napi::Env env, Napi::Function callback) {
    try {
      answer->set_value(Reader(callback({make_numbers(env, tokens)}), "the answer").numbers<int32_t>());
    } catch (...) {
      *flag = true;
    }
  });
  // The JavaScript thread may itself be waiting, in stop_worker(), and would then never answer.
  while (future.wait_for(std::chrono::milliseconds(10)) != std::future_status::ready) {
    if (*aborted) return {};
  }
  return future.get();
}

void Call::settle(Result result, std::exception_ptr error) const {
  channel_.NonBlockingCall([=, deferred = deferred_](Napi::Env env, Napi::Function) {
    try {
      if (error) std::rethrow_exception(error);
      deferred.Resolve(result ? result(env) : env.Undefined());
    } catch (...) {
      deferred.Reject(to_javascript(env, std::current_exception()).Value());
    }
  });
  channel_.Release();
}

Listener::Listener(Napi::Function callback)
    : channel_(Napi::ThreadSafeFunction::New(callback.Env(), callback, "dochop", 0, 1)) {}

void Listener::tell(Result argument) const {
  channel_.NonBlockingCall([argument = std::move(argument)](Napi::Env env, Napi::Function callback) {
    try {
      callback({argument(env)});
    } catch (const Napi::Error&) {  // The environment is closing.
    }
  });
}

Worker& worker(Napi::Env env) { return state(env).worker ? *state(env).worker : state(env).worker.emplace(); }

void stop_worker(Napi::Env env) {
  for (const auto& flag : state(env).abort_flags) {
    if (const AbortFlag aborted = flag.lock()) *aborted = true;
  }
  state(env).worker.reset();
}

Napi::Value run_later(Napi::Env env, std::function<Result()> work) {
  const Call call(env);
  worker(env).submit([call, work = std::move(work)]() mutable {
    const AbortScope abortable(call.aborted);
    try {
      throw_if_aborted();
      call.settle(std::exchange(work, nullptr)(), nullptr);
    } catch (...) {
      call.settle(nullptr, std::current_exception());
    }
  });
  return call.pending();
}

}  // namespace dochop::addon
