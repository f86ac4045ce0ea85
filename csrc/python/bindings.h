// What the files of torch_accel._C share. Whatever can take the runtime lock or wait runs without
// the GIL.
#pragma once

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "runtime/devices.h"

namespace npu {

namespace py = pybind11;
using WithoutGil = py::call_guard<py::gil_scoped_release>;

// Python's integers do not fit DeviceIndex, which would wrap.
DeviceIndex checked_index(int64_t index);

void bind_memory(py::module_& module);
void bind_graphs(py::module_& module);
void bind_shutdown(py::module_& module);

}  // namespace npu
