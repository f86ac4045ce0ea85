#include <algorithm>
#include <cstdio>
#include <optional>

#include "driver/opencl/opencl.h"

namespace npu::driver::opencl {
namespace {

class ClDevice final : public Device {
 public:
  explicit ClDevice(cl::Device id) : id_(id) {
    const auto platform = property<cl::Platform>(cl::DEVICE_PLATFORM);
    const auto version = query<std::string>(cl::GetPlatformInfo, platform, cl::PLATFORM_VERSION);
    if (property<cl::Bits>(cl::DEVICE_SINGLE_FP_CONFIG) & cl::FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) {
      options_ += " -cl-fp32-correctly-rounded-divide-sqrt";
    }
    info_.has_fp64 = has_extension("cl_khr_fp64");
    // Without this option, a compiler that has no doubles may refuse a literal such as 0.5.
    if (!info_.has_fp64) options_ += " -cl-single-precision-constant";
    // Defining the include guard skips the header of built-ins; the prelude declares its own.
    if (version.find("PoCL") != std::string::npos) options_ += " -D_OPENCL_H_ -DDECLARE_BUILTINS";

    const auto type = property<cl::Bits>(cl::DEVICE_TYPE);
    info_.name = property<std::string>(cl::DEVICE_NAME);
    info_.vendor = property<std::string>(cl::DEVICE_VENDOR);
    info_.driver = "opencl";
    sscanf(property<std::string>(cl::DEVICE_VERSION).c_str(), "OpenCL %d.%d", &info_.major,
           &info_.minor);
    check_usable();
    info_.driver_version = query<std::string>(cl::GetPlatformInfo, platform, cl::PLATFORM_NAME) +
                           " " + property<std::string>(cl::DRIVER_VERSION);
    info_.binary_format = info_.name + info_.driver_version + version +
                          property<std::string>(cl::DEVICE_VERSION) + options_;
    // A simulator claims every type, and should be given the kernels of a GPU.
    info_.kind = type & cl::DEVICE_TYPE_GPU   ? DeviceKind::Gpu
                 : type & cl::DEVICE_TYPE_CPU ? DeviceKind::Cpu
                                              : DeviceKind::Accelerator;
    info_.dialect = Dialect::OpenCl;
    info_.total_memory = property<uint64_t>(cl::DEVICE_GLOBAL_MEM_SIZE);
    info_.max_allocation = property<uint64_t>(cl::DEVICE_MAX_MEM_ALLOC_SIZE);
    // The limit covers the buffers too. A CPU passes them on its stack, and does not enforce it.
    const size_t parameter_bytes = property<size_t>(cl::DEVICE_MAX_PARAMETER_SIZE);
    info_.max_argument_bytes =
        info_.kind == DeviceKind::Cpu ? parameter_bytes : parameter_bytes / 3 * 2;
    // PoCL reports the least that OpenCL allows, but on a CPU it passes arguments in memory.
    if (info_.kind == DeviceKind::Cpu && version.find("PoCL") != std::string::npos)
      info_.max_argument_bytes = std::max<size_t>(info_.max_argument_bytes, 2048);
    info_.local_memory = property<uint64_t>(cl::DEVICE_LOCAL_MEM_SIZE);
    info_.max_group_size =
        std::min(property<size_t>(cl::DEVICE_MAX_WORK_GROUP_SIZE), max_group_width());
    info_.compute_units = property<cl::Uint>(cl::DEVICE_MAX_COMPUTE_UNITS);
    info_.vector_bytes =
        4 * std::clamp<int>(property<cl::Uint>(cl::DEVICE_NATIVE_VECTOR_WIDTH_FLOAT), 4, 16);

    context_ = {id, info_.kind == DeviceKind::Cpu};
    // A CPU's runtime may start its threads here, which must happen under the guards of open().
    if (context_.on_cpu) context();
  }

  const DeviceInfo& info() const override { return info_; }

  std::unique_ptr<Buffer> allocate(size_t bytes) override { return make_buffer(context(), bytes); }

  std::unique_ptr<Buffer> allocate_pinned(size_t bytes) override {
    return make_pinned_buffer(context(), bytes);
  }

  std::unique_ptr<Queue> create_queue() override { return make_queue(context()); }

  std::unique_ptr<Kernel> compile(const std::string& source) override {
    const InterruptShield shield;
    // LLVM installs its handlers once. Guarding later builds could undo another thread's change.
    std::optional<SignalHandlerGuard> signal_handlers;
    if (!has_compiled_) signal_handlers.emplace();
    const char* text = source.c_str();
    auto kernel = build(create("clCreateProgramWithSource", cl::CreateProgramWithSource,
                               context().handle, 1, &text, nullptr));
    has_compiled_ = true;
    return kernel;
  }

  std::unique_ptr<Kernel> load(const std::string& binary) override {
    const size_t size = binary.size();
    auto* bytes = reinterpret_cast<const unsigned char*>(binary.data());
    return build(create("clCreateProgramWithBinary", cl::CreateProgramWithBinary, context().handle,
                        1, &id_, &size, &bytes, nullptr));
  }

 private:
  template <class Value>
  Value property(cl::Uint name) const {
    return query<Value>(cl::GetDeviceInfo, id_, name);
  }

  // A context takes memory on its GPU, so one that the process never uses gets none.
  const DeviceContext& context() {
    if (!context_.handle) {
      // Without this property, the platform of a context is up to the implementation.
      const intptr_t properties[] = {cl::CONTEXT_PLATFORM, property<intptr_t>(cl::DEVICE_PLATFORM),
                                     0};
      context_.handle =
          create("clCreateContext", cl::CreateContext, properties, 1, &id_, nullptr, nullptr);
    }
    if (!context_.memory_queue) {
      context_.memory_queue =
          create("clCreateCommandQueue", cl::CreateCommandQueue, context_.handle, id_, 0);
    }
    return context_;
  }

  bool has_extension(const char* name) const {
    return property<std::string>(cl::DEVICE_EXTENSIONS).find(name) != std::string::npos;
  }

  // Our groups have one dimension, whose own limit can be below that of a whole group.
  size_t max_group_width() const {
    std::vector<size_t> limits(property<cl::Uint>(cl::DEVICE_MAX_WORK_ITEM_DIMENSIONS));
    check(cl::GetDeviceInfo(id_, cl::DEVICE_MAX_WORK_ITEM_SIZES, limits.size() * sizeof(size_t),
                            limits.data(), nullptr),
          "an OpenCL query");
    return limits[0];
  }

  void check_usable() const {
    const auto require = [this](bool met, const char* otherwise) {
      if (!met) throw std::runtime_error(info_.name + " " + otherwise);
    };
    require(10 * info_.major + info_.minor >= 12, "does not support OpenCL 1.2");
    require(property<cl::Uint>(cl::DEVICE_AVAILABLE), "is not available");
    require(property<cl::Uint>(cl::DEVICE_COMPILER_AVAILABLE), "has no compiler");
    require(property<cl::Uint>(cl::DEVICE_ENDIAN_LITTLE), "is big-endian");
    require(property<std::string>(cl::DEVICE_PROFILE) == "FULL_PROFILE" ||
                has_extension("cles_khr_int64"),
            "has no 64-bit integers");
    // The embedded profile promises neither, and our maths library needs both.
    const auto floats = property<cl::Bits>(cl::DEVICE_SINGLE_FP_CONFIG);
    require(floats & cl::FP_ROUND_TO_NEAREST, "does not round floats to the nearest");
    require(floats & cl::FP_INF_NAN, "has no infinities or NaN");
  }

  std::unique_ptr<Kernel> build(cl::Program program) {
    auto kernel = std::make_unique<ClKernel>();
    kernel->program.reset(program);
    const cl::Int status = cl::BuildProgram(program, 1, &id_, options_.c_str(), nullptr, nullptr);
    if (status != cl::SUCCESS) {
      throw std::runtime_error(
          cl::error_name(status) + "\n" +
          query<std::string>(cl::GetProgramBuildInfo, program, id_, cl::PROGRAM_BUILD_LOG));
    }
    kernel->kernel.reset(create("clCreateKernel", cl::CreateKernel, program, "npu_main"));
    return kernel;
  }

  cl::Device id_;
  DeviceContext context_{};
  DeviceInfo info_{};
  std::string options_ = "-w -cl-std=CL1.2";
  bool has_compiled_ = false;
};

}  // namespace

std::string ClKernel::binary() const {
  const InterruptShield shield;
  std::string bytes(query<size_t>(cl::GetProgramInfo, program.get(), cl::PROGRAM_BINARY_SIZES), 0);
  char* start = bytes.data();
  check(cl::GetProgramInfo(program.get(), cl::PROGRAM_BINARIES, sizeof start, &start, nullptr),
        "clGetProgramInfo");
  return bytes;
}

std::unique_ptr<Device> make_device(cl::Device id) {
  return std::make_unique<ClDevice>(id);
}

}  // namespace npu::driver::opencl
