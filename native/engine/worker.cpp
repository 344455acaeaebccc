#include "engine/worker.h"

#include <ATen/Parallel.h>
#include <c10/core/AutogradState.h>

namespace dochop {

Worker::~Worker() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_one();
  thread_.join();
}

void Worker::submit(std::function<void()> task) { push({std::move(task), true}); }

void Worker::generate(std::shared_ptr<const Model> model, std::shared_ptr<const Adapter> adapter,
                      Generation generation) {
  const auto join = [=, this]() mutable {
    try {
      schedulers_.try_emplace({model.get(), adapter.get()}, model, adapter).first->second.add(generation);
    } catch (...) {
      generation.done(generation, std::current_exception());
    }
  };
  push({join, false});
}

void Worker::push(Task task) {
  const std::lock_guard lock(mutex_);
  queue_.push_back(std::move(task));
  wake_.notify_one();
}

void Worker::run() {
  at::init_num_threads();
  // A GPU's backward pass would otherwise run on another thread, which no abort flag reaches.
  c10::AutogradState::get_tls_state().set_multithreading_enabled(false);
  while (true) {
    Task task{};
    const bool idle = std::ranges::all_of(schedulers_, [](const auto& entry) { return entry.second.idle(); });
    {
      std::unique_lock lock(mutex_);
      wake_.wait(lock, [&] { return stopping_ || !queue_.empty() || !idle; });
      if (stopping_) return;
      if (!queue_.empty() && (!queue_.front().alone || idle)) {
        task = std::move(queue_.front());
        queue_.pop_front();
      }
    }
    // It may change an adapter or free a model, so nothing that was computed before it may be used after.
    if (task.alone) schedulers_.clear();
    if (task.run) task.run();
    else
      for (auto& [key, scheduler] : schedulers_) scheduler.step();
    std::erase_if(schedulers_, [](const auto& entry) { return entry.second.idle() && !entry.second.keeps_prompts(); });
  }
}

}  // namespace dochop
