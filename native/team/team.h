// The processes that train one adapter together, through libtorch's c10d. All of them make the same calls in turn.
#pragma once

#include <memory>

#include "ops/tensor.h"

namespace dochop {

// Where a process stands, and how it finds the others: through a file on this machine, or else a host and port.
struct Place {
  int rank, size;
  std::string file, host;
  int port;
  bool hosts_store;
  std::string attempt;    // keeps apart the keys of runs that a launcher restarts
  std::string interface;  // the network interface for Gloo; if empty, that of this machine's name
  at::Device device;
};

class Team {
 public:
  // Waits for every process.
  explicit Team(const Place& place);
  ~Team();

  // Each process's bytes, by rank. Their lengths may differ.
  Tensors gather(const Tensor& bytes);

  // Rank 0's bytes.
  Tensor broadcast(const Tensor& bytes);

  // Turns each process's mean gradient over `count` terms into the mean over all their terms.
  void average(Tensor& gradient, double count);

 private:
  struct Groups;
  std::unique_ptr<Groups> groups_;
};

}  // namespace dochop
