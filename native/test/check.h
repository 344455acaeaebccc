// The little that the native tests need: a list of them, and comparisons that throw.
#pragma once

#include <functional>

#include "ops/tensor.h"

namespace dochop::test {

struct Test {
  Test(const char* title, void (*body)()) : name(title), run(body) { all.push_back(this); }

  const char* name;
  void (*run)();
  static inline std::vector<const Test*> all;
};

// Compares lengths: that of the difference with that of `expected`.
inline void expect_close(const Tensor& actual, const Tensor& expected, double tolerance, const std::string& what) {
  require<Error>(actual.sizes() == expected.sizes(), what, ": shape ", actual.sizes(), ", not ", expected.sizes());
  const double gap = (actual.to(at::kDouble) - expected.to(at::kDouble)).norm().item<double>();
  const double length = expected.to(at::kDouble).norm().item<double>();
  require<Error>(gap <= tolerance * (length + 0.01), what, ": off by ", gap, " in ", length);
}

inline double tolerance_for(at::ScalarType dtype) { return dtype == at::kFloat ? 2e-5 : 1.5e-2; }

// Seeded, like every random value here.
inline int64_t pick(at::IntArrayRef choices) {
  return choices[at::randint(choices.size(), {}, at::kLong).item<int64_t>()];
}

template <class Work>
auto with_references(const Work& work) {
  struct Switch {
    Switch() { ops::references_only = true; }
    ~Switch() { ops::references_only = false; }
  } on;
  return work();
}

}  // namespace dochop::test
