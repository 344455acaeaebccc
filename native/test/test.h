// The little that the native tests need: a list of them, and the device that they run on.
#pragma once

#include "check/trial.h"

namespace dochop::test {

using namespace check;

struct Test {
  Test(std::string title, std::function<void()> body) : name(std::move(title)), run(std::move(body)) {
    all.push_back(*this);
  }

  std::string name;
  std::function<void()> run;
  static std::vector<Test> all;
};

inline std::vector<Test> Test::all;
inline at::Device device = at::kCPU;

// The CUDA kernels' sources, compiled for the host, with plain forms of what libtorch's CUDA build would do.
ops::Gpu host_gpu();

// How often a graph of host_gpu() has been replayed.
inline int64_t replays = 0;

}  // namespace dochop::test
