// The engine's exceptions, which reach JavaScript under the same names, and its way of stopping early.
#pragma once

#include <c10/util/StringUtil.h>

#include <atomic>
#include <memory>
#include <stdexcept>
#include <utility>

namespace dochop {

struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};
struct InputError : Error {
  using Error::Error;
};
struct ModelError : Error {
  using Error::Error;
};

template <class Kind, class... Parts>
[[noreturn]] void fail(const Parts&... parts) {
  throw Kind(c10::str(parts...));
}

template <class Kind = InputError, class... Parts>
void require(bool condition, const Parts&... parts) {
  if (!condition) fail<Kind>(parts...);
}

using AbortFlag = std::shared_ptr<std::atomic<bool>>;

// While it lives, this thread's work stops at its next layer once `flag` is set.
class AbortScope {
 public:
  explicit AbortScope(AbortFlag flag) : outer_(std::exchange(current_, std::move(flag))) {}
  AbortScope(const AbortScope&) = delete;
  ~AbortScope() { current_ = outer_; }

 private:
  friend void throw_if_aborted();

  static inline thread_local AbortFlag current_;
  AbortFlag outer_;
};

inline void throw_if_aborted() { require<Error>(!AbortScope::current_ || !*AbortScope::current_, "aborted"); }

}  // namespace dochop
