// torch_accel._C.
#include <torch/csrc/Event.h>
#include <torch/csrc/Generator.h>

#include "fusion/trace.h"
#include "kernels/kernel_table.h"
#include "kernels/launch.h"
#include "python/bindings.h"
#include "runtime/generator.h"
#include "runtime/settings.h"
#include "runtime/stream.h"

namespace npu {

DeviceIndex checked_index(int64_t index) {
  TORCH_CHECK(index < kMaxDevices, "Invalid device index npu:", index);
  return resolve_device(std::max<int64_t>(index, -1));
}

namespace {

const c10::Event& event_of(py::handle event) {
  if (!THPEvent_Check(event.ptr())) throw py::type_error("Expected a torch.Event");
  return reinterpret_cast<THPEvent*>(event.ptr())->event;
}

void translate_error(std::exception_ptr thrown) {
  try {
    std::rethrow_exception(thrown);
  } catch (const c10::ValueError& error) {
    PyErr_SetString(PyExc_ValueError, error.what_without_backtrace());
  } catch (const c10::IndexError& error) {
    PyErr_SetString(PyExc_IndexError, error.what_without_backtrace());
  } catch (const c10::Error& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what_without_backtrace());
  }
}

void bind_settings(py::module_& module) {
  py::class_<Settings>(module, "Settings")
      .def_readwrite("driver", &Settings::driver)
      .def_readwrite("visible_devices", &Settings::visible_devices)
      .def_readwrite("package_libraries", &Settings::package_libraries)
      .def_readwrite("package_folders", &Settings::package_folders)
      .def_readwrite("libraries", &Settings::libraries)
      .def_readwrite("cache_dir", &Settings::cache_dir)
      .def_readwrite("cache_limit", &Settings::cache_limit)
      .def_readwrite("debug_sync", &Settings::debug_sync)
      .def_readwrite("debug_exact_buffers", &Settings::debug_exact_buffers)
      .def_readwrite("debug_gpu_schedules", &Settings::debug_gpu_schedules)
      .def_readwrite("debug_index64", &Settings::debug_index64)
      .def_readwrite("debug_no_fp64", &Settings::debug_no_fp64)
      .def_readwrite("debug_poison", &Settings::debug_poison);
  module.attr("settings") = py::cast(&settings, py::return_value_policy::reference);

  py::enum_<FallbackMode>(module, "FallbackMode")
      .value("WARN", FallbackMode::Warn)
      .value("ALLOW", FallbackMode::Allow)
      .value("ERROR", FallbackMode::Error);
  py::enum_<FusionMode>(module, "FusionMode")
      .value("OFF", FusionMode::Off)
      .value("ON", FusionMode::On)
      .value("ALWAYS", FusionMode::Always);
  module.def("exchange_fallback",
             [](FallbackMode mode) { return settings.fallback.exchange(mode); });
  module.def("exchange_fusion", [](FusionMode mode) { return settings.fusion.exchange(mode); });
  module.def(
      "set_kernel_table_capacity",
      [](size_t capacity) {
        const auto lock = lock_runtime();
        kernels::kernel_table_capacity = capacity;
      },
      WithoutGil());
  module.def("sync_debug_mode", [] { return int(settings.sync_debug.load()); });
  module.def("set_sync_debug_mode", [](int mode) { settings.sync_debug = SyncDebugMode(mode); });
}

void bind_counters(py::module_& module) {
  py::class_<Counters>(module, "Counters")
      .def_readonly("launches", &Counters::launches)
      .def_readonly("library_calls", &Counters::library_calls)
      .def_readonly("compilations", &Counters::compilations)
      .def_readonly("fused_ops", &Counters::fused_ops)
      .def_readonly("fallbacks", &Counters::fallbacks);
  module.def(
      "counters",
      [] {
        const auto lock = lock_runtime();
        return counters;
      },
      WithoutGil());
  module.def(
      "reset_counters",
      [] {
        const auto lock = lock_runtime();
        counters = {};
      },
      WithoutGil());
}

void bind_trace(py::module_& module) {
  module.def("start_trace", fusion::start_trace, WithoutGil());
  module.def("stop_trace", fusion::stop_trace, WithoutGil());
}

void bind_device_info(py::module_& module) {
  using driver::DeviceInfo;
  py::class_<DeviceInfo>(module, "DeviceProperties")
      .def_readonly("name", &DeviceInfo::name)
      .def_readonly("vendor", &DeviceInfo::vendor)
      .def_readonly("driver", &DeviceInfo::driver)
      .def_readonly("driver_version", &DeviceInfo::driver_version)
      .def_readonly("major", &DeviceInfo::major)
      .def_readonly("minor", &DeviceInfo::minor)
      .def_readonly("total_memory", &DeviceInfo::total_memory)
      .def_readonly("max_allocation", &DeviceInfo::max_allocation)
      .def_readonly("multi_processor_count", &DeviceInfo::compute_units)
      .def_readonly("vector_bytes", &DeviceInfo::vector_bytes)
      .def_readonly("has_fp64", &DeviceInfo::has_fp64)
      .def_property_readonly("kind",
                             [](const DeviceInfo& info) {
                               return info.kind == driver::DeviceKind::Cpu   ? "cpu"
                                      : info.kind == driver::DeviceKind::Gpu ? "gpu"
                                                                             : "accelerator";
                             })
      .def("__repr__", [](const DeviceInfo& info) {
        return c10::str("DeviceProperties(name='", info.name,
                        "', total_memory=", info.total_memory >> 20,
                        "MB, multi_processor_count=", info.compute_units, ")");
      });
  module.def(
      "device_properties",
      [](int64_t index) {
        DeviceInfo info = device_at(checked_index(index)).info();
        info.has_fp64 = has_fp64(checked_index(index));
        return info;
      },
      WithoutGil());
}

void bind_runtime(py::module_& module) {
  module.def("driver_names", [] {
    std::vector<std::string> names;
    for (const driver::Driver& driver : driver::drivers()) names.emplace_back(driver.name);
    return names;
  });
  module.def("driver_reports", driver_reports, WithoutGil());
  module.def("device_count", []() -> int { return device_count(); }, WithoutGil());
  module.def(
      "resolve_device", [](int64_t index) -> int { return checked_index(index); }, WithoutGil());
  module.def("devices_opened", devices_opened);
  module.def(
      "uses_gpu_schedules",
      [] { return kernels::uses_gpu_schedules(Stream::current(current_device())); }, WithoutGil());
  module.def("in_bad_fork", in_bad_fork);
  module.def("flush", [] { flush_all_streams("a torch_accel switch or statistic"); }, WithoutGil());
  module.def("elapsed_time", [](py::handle start, py::handle end) {
    const c10::Event &first = event_of(start), &last = event_of(end);
    const py::gil_scoped_release without_gil;
    return first.elapsedTime(last);
  });
  module.def("seed_default_generators", seed_default_generators);
  module.def("default_generator", [](int64_t index) {
    return py::reinterpret_steal<py::object>(
        THPGenerator_Wrap(default_generator(checked_index(index))));
  });
}

}  // namespace
}  // namespace npu

PYBIND11_MODULE(_C, module) {
  pybind11::register_local_exception_translator(npu::translate_error);
  npu::bind_settings(module);
  npu::bind_counters(module);
  npu::bind_trace(module);
  npu::bind_device_info(module);
  npu::bind_runtime(module);
  npu::bind_memory(module);
  npu::bind_graphs(module);
  npu::bind_shutdown(module);
}
