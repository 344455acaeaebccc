#include "ops/cpu/arena.h"

#include <c10/core/CPUAllocator.h>
#include <c10/core/impl/alloc_cpu.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <mutex>
#include <set>
#include <unordered_map>

namespace dochop::cpu {
namespace {

#ifdef __SANITIZE_ADDRESS__
constexpr size_t kSmallest = 1 << 30;  // the sanitizer knows the bounds of malloc's blocks alone
#else
constexpr size_t kSmallest = 64 << 10;  // malloc is good at anything smaller
#endif
constexpr size_t kPage = 4 << 10, kHugePage = 2 << 20;
// Of addresses: only the pages that get used take memory. With several regions, one pass could fill the first and the
// next pass the second, and both would stay resident. The smaller size is for systems that limit addresses.
constexpr size_t kRegion = size_t{1} << 40, kSmallRegion = size_t{4} << 30;

constexpr size_t round_up(size_t value, size_t unit) { return (value + unit - 1) / unit * unit; }

// Linux does not refuse an impossible size within a region that is not reserved: it would kill the process later.
size_t system_bytes() {
  static const size_t bytes = size_t(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
  return bytes;
}

class Arena final : public c10::Allocator, public ops::Device {
 public:
  // Never destroyed: tensors may outlive every static object.
  static Arena& instance() {
    static Arena* arena = new Arena;
    return *arena;
  }

  c10::DataPtr allocate(size_t bytes) override {
    // With a raw deleter, which oneDNN needs, every block is freed by the same function. It tells the two kinds apart
    // by address: only the arena's blocks are sure to start on a page.
    void* data = bytes < kSmallest ? c10::alloc_cpu(bytes) : take(round_up(bytes, kPage));
    return {data, data, release, c10::DeviceType::CPU};
  }

  c10::DeleterFnPtr raw_deleter() const override { return release; }
  void copy_data(void* target, const void* source, size_t bytes) const override {
    default_copy_data(target, source, bytes);
  }

  ops::Gpu* select() override { return nullptr; }
  void wait() override {}

  int64_t take_peak() override {
    const std::lock_guard lock(mutex_);
    return std::exchange(peak_, taken_);
  }

  void limit(int64_t bytes) override {
    const std::lock_guard lock(mutex_);
    limit_ = bytes;
  }

  void trim() override {
    const std::lock_guard lock(mutex_);
    for (const auto& [start, size] : free_) madvise(start, size, MADV_DONTNEED);
  }

 private:
  static void release(void* data) {
    if (reinterpret_cast<uintptr_t>(data) % kPage != 0 || !instance().give_back(static_cast<char*>(data)))
      c10::free_cpu(data);
  }

  // Best fit, which leaves a region's untouched end for last.
  char* take(size_t size) {
    const std::lock_guard lock(mutex_);
    if (taken_ + size > limit_ || size > system_bytes()) refuse(size);
    if (by_size_.lower_bound({size, nullptr}) == by_size_.end()) grow(size);
    const auto [available, start] = *by_size_.lower_bound({size, nullptr});
    unlist(start);
    if (available > size) list(start + size, available - size);
    used_.emplace(start, size);
    peak_ = std::max(peak_, taken_ += size);
    return start;
  }

  bool give_back(char* start) {
    const std::lock_guard lock(mutex_);
    const auto block = used_.extract(start);
    if (!block) return false;
    size_t size = block.mapped();
    taken_ -= size;
    if (free_.contains(start + size)) size += unlist(start + size);
    if (auto before = free_.lower_bound(start);
        before != free_.begin() && (--before)->first + before->second == start) {
      start = before->first;
      size += unlist(start);
    }
    list(start, size);
    return true;
  }

  void grow(size_t least) {
    for (const size_t wanted : {std::max(least, kRegion), std::max(least, kSmallRegion), least}) {
      const size_t size = round_up(wanted, kHugePage);
      void* region = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
      if (region == MAP_FAILED) continue;
      madvise(region, size, MADV_HUGEPAGE);
      return list(static_cast<char*>(region), size);
    }
    refuse(least);
  }

  [[noreturn]] void refuse(size_t size) const {
    C10_THROW_ERROR(OutOfMemoryError, c10::str("out of memory: ", taken_ >> 20, " MiB are in use, and ", size >> 10,
                                               " KiB more were asked for"));
  }

  void list(char* start, size_t size) {
    free_.emplace(start, size);
    by_size_.emplace(size, start);
  }

  size_t unlist(char* start) {
    const size_t size = free_.extract(start).mapped();
    by_size_.erase({size, start});
    return size;
  }

  std::mutex mutex_;
  size_t taken_ = 0, peak_ = 0, limit_ = SIZE_MAX;
  std::unordered_map<char*, size_t> used_;
  std::map<char*, size_t> free_;
  std::set<std::pair<size_t, char*>> by_size_;
};

}  // namespace

void install_arena() { c10::SetCPUAllocator(&Arena::instance(), 1); }

ops::Device& arena() { return Arena::instance(); }

}  // namespace dochop::cpu
