// Errors that only a kernel can see, such as an index out of range. The kernel skips the access
// and leaves a report, which the next synchronization of its stream raises.
#pragma once

#include "runtime/allocator.h"

namespace npu {

enum class Fault { IndexOutOfRange, DivisionByZero, BadValue };

// Where a fault can arise. Sites are constants, so a kernel can report one by its address.
struct FaultSite {
  Fault fault;
  const char* what;
};

// Three 64-bit words: the site, the offending value and its limit. The caller holds the runtime
// lock from here until its kernel is launched.
BlockRef arm_fault_report(Stream& stream);

// Waits for the stream's work, then raises the fault that it reported, if any.
void wait_and_raise_faults(Stream& stream);

}  // namespace npu
