// libtorch's CPU memory, kept and reused on huge pages.
// malloc returns each large tensor to the system, so a pass would spend much of its time on page faults.
#pragma once

#include "ops/device.h"

namespace dochop::cpu {

// Makes the arena libtorch's CPU allocator. Later calls do nothing.
void install_arena();

// It counts and limits only the tensors of 64 KiB or more.
ops::Device& arena();

}  // namespace dochop::cpu
