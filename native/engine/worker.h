// The one thread that computes. Calls run in order, except that generations which queue together run together.
#pragma once

#include <condition_variable>
#include <thread>

#include "engine/scheduler.h"

namespace dochop {

class Worker {
 public:
  Worker() : thread_([this] { run(); }) {}

  // Drops what is queued, and waits for the work in hand.
  ~Worker();

  // Runs `task` alone, after everything queued before it has finished. It must not throw.
  void submit(std::function<void()> task);

  void generate(std::shared_ptr<const Model> model, std::shared_ptr<const Adapter> adapter, Generation generation);

 private:
  struct Task {
    std::function<void()> run;
    bool alone;
  };

  void push(Task task);
  void run();

  std::mutex mutex_;
  std::condition_variable wake_;
  std::deque<Task> queue_;
  bool stopping_ = false;
  // One for each model and adapter in use, taking turns. Only the thread touches them.
  std::map<std::pair<const Model*, const Adapter*>, Scheduler> schedulers_;
  std::thread thread_;
};

}  // namespace dochop
