// The CUDA kernels' own sources, for the host.
#include "test/host_thread.h"
// Only then:
#include "ops/cuda/kernels.cu"
