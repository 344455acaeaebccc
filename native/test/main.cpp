// `native_test [cpu|stand-in|cuda] [WORD]` runs the tests, or those whose names hold WORD, on one back end:
// the CPU kernels that DOCHOP_ISA names, the CUDA kernels' sources on the host, or the first card.
#include <ATen/Parallel.h>
#include <c10/core/AutogradState.h>

#include <iostream>

#include "ops/cpu/arena.h"
#include "ops/cpu/kernels.h"
#include "test/test.h"

namespace dochop::test {
namespace {

constexpr int kSkipped = 77;

int run_tests(const std::string& word) {
  int passed = 0, failed = 0;
  for (const Test& test : Test::all) {
    if (test.name.find(word) == std::string::npos) continue;
    at::manual_seed(0);
    try {
      test.run(), ++passed;
    } catch (const std::exception& error) {
      std::cout << "FAILED " << test.name << ": " << error.what() << std::endl;
      ++failed;
    }
  }
  std::cout << passed << " passed, " << failed << " failed\n";
  return failed > 0 || passed == 0;
}

int run_on(const std::string& backend, const std::string& word) {
  if (backend == "stand-in") {
    ops::Gpu gpu = host_gpu();
    const auto standing_in = ops::Override::stand_in(gpu);
    return run_tests(word);
  }
  if (backend == "cuda") {
    require(!ops::cards().empty(), "there is no card, or this build has no CUDA kernels");
    device = at::Device(at::kCUDA, 0);
  }
  std::cout << (device.is_cpu() ? cpu::kernels().name : ops::cards()[0].name) << '\n';
  return run_tests(word);
}

}  // namespace
}  // namespace dochop::test

int main(int count, char** arguments) {
  dochop::cpu::install_arena();
  at::set_num_threads(2);  // so that work is split the same way on any machine
  c10::AutogradState::get_tls_state().set_multithreading_enabled(false);
  try {
    return dochop::test::run_on(count > 1 ? arguments[1] : "cpu", count > 2 ? arguments[2] : "");
  } catch (const dochop::InputError& error) {
    std::cout << error.what() << '\n';
    return dochop::test::kSkipped;
  }
}
