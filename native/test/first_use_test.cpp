// What a card's first use does about kernels that are wrong, with the host standing in for the card.
#include "check/first_use.h"

#include "check/tiny.h"
#include "test/test.h"

namespace dochop::test {
namespace {

const ops::Gpu sound = host_gpu();

std::string faults_of(ops::Gpu& gpu, const std::vector<std::string>& skipped = {}) {
  const auto standing_in = ops::Override::stand_in(gpu);
  std::string names;
  for (const Fault& fault : check_kernels(at::kCPU, skipped)) names += fault.kernel + ";";
  return names;
}

void expect_equal(const std::string& actual, const std::string& expected) {
  require<Error>(actual == expected, '"', actual, "\", not \"", expected, '"');
}

// They do not depend on the back end, so one of them is enough.
void on_stand_in(const char* name, void (*body)()) {
  Test(name, [body] {
    if (ops::Override::current().stand_in) body();
  });
}

[[maybe_unused]] const bool registered = [] {
  on_stand_in("first use finds no fault in sound kernels, and replays graphs", [] {
    ops::Gpu gpu = sound;
    replays = 0;
    expect_equal(faults_of(gpu), "");
    require<Error>(gpu.distrusted.none() && replays > 30, "only ", replays, " passes were replayed");
  });

  on_stand_in("first use names a wrong kernel and a stale graph, and results are then right", [] {
    ops::Gpu gpu = sound;
    gpu.kernels.common.norm = [](const raw::Norm& job, raw::Rows out, raw::Rows copy) {
      raw::Norm wrong = job;
      wrong.epsilon = 0.01;
      sound.kernels.common.norm(wrong, out, copy);
    };
    gpu.capture = [](ops::Work work) -> ops::Work { return [result = work()] { return result; }; };
    expect_equal(faults_of(gpu, {"matmul", "delta-rule"}), "norm;graphs;");

    const auto logprobs = [] { return at::tensor(Tiny(at::kFloat).sample({.tokens = 8}).logprobs); };
    const auto standing_in = ops::Override::stand_in(gpu);
    expect_close(logprobs(), with_references(logprobs), 1e-4, "log-probabilities");
  });
  return true;
}();

}  // namespace
}  // namespace dochop::test
