// Runs every native test with the kernels that DOCHOP_ISA names.
#include <ATen/Context.h>
#include <ATen/Parallel.h>

#include <iostream>

#include "ops/cpu/arena.h"
#include "ops/cpu/kernels.h"
#include "test/check.h"

int main() {
  using namespace dochop;
  constexpr int kSkipped = 77;
  cpu::install_arena();
  at::set_num_threads(2);  // so that work is split the same way on any machine
  try {
    std::cout << cpu::kernels().name << " kernels\n";
  } catch (const InputError& error) {
    std::cout << error.what() << '\n';
    return kSkipped;
  }

  int failed = 0;
  for (const test::Test* test : test::Test::all) {
    at::manual_seed(0);
    try {
      test->run();
    } catch (const std::exception& error) {
      std::cout << "FAILED " << test->name << ": " << error.what() << '\n';
      ++failed;
    }
  }
  std::cout << std::ssize(test::Test::all) - failed << " passed, " << failed << " failed\n";
  return failed > 0;
}
