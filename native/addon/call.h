// One asynchronous call: a promise that the worker thread settles, and a flag that aborts its work.
#pragma once

#include "addon/values.h"
#include "engine/worker.h"

namespace dochop::addon {

// Makes a call's result, back on the JavaScript thread.
using Result = std::function<Napi::Value(Napi::Env)>;

Napi::Error to_javascript(Napi::Env env, std::exception_ptr error);

class Call {
 public:
  explicit Call(Napi::Env env, Napi::Function callback = {});

  // `{promise, abort}`
  Napi::Value pending() const;

  // From the worker: waits for the callback's answer. The call is aborted if the callback throws.
  Tokens ask(const Tokens& tokens) const;

  // From any thread, once.
  void settle(Result result, std::exception_ptr error) const;

  const AbortFlag aborted = std::make_shared<std::atomic<bool>>();

 private:
  Napi::Promise::Deferred deferred_;
  Napi::ThreadSafeFunction channel_;
};

// A JavaScript function that the worker calls without waiting. Make it before its Call, whose cleanup must run first.
class Listener {
 public:
  explicit Listener(Napi::Function callback);
  Listener(const Listener&) = delete;
  ~Listener() { channel_.Release(); }

  void tell(Result argument) const;

 private:
  Napi::ThreadSafeFunction channel_;
};

// Starts on first use, and stops with its JavaScript environment.
Worker& worker(Napi::Env env);

// Aborts every call, and waits for the thread. libtorch must not be running when the process exits.
void stop_worker(Napi::Env env);

// Runs `work` on the worker, and returns Call::pending().
Napi::Value run_later(Napi::Env env, std::function<Result()> work);

}  // namespace dochop::addon
