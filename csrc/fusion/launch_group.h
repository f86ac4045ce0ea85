#pragma once

#include "fusion/group.h"

namespace npu::fusion {

// Enqueues the group's work: fused if its kernels can be had, otherwise one operator at a time.
void launch_group(Stream& stream, Group& group, const char* ended_by);

}  // namespace npu::fusion
