// libtorch's CPU memory, kept and reused on huge pages.
// malloc returns each large tensor to the system, so a pass would spend much of its time on page faults.
#pragma once

namespace dochop::cpu {

// Makes the arena libtorch's CPU allocator. Later calls do nothing.
void install_arena();

// Gives the arena's free memory back to the system.
void trim_arena();

}  // namespace dochop::cpu
