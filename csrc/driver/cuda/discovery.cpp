// Finds NVIDIA's libraries, in the system or in pip's wheels, and the GPUs.
#include <algorithm>
#include <filesystem>
#include <optional>

#include "driver/cuda/cuda.h"
#include "nvidia/cublaslt_api.h"
#include "nvidia/cudnn_api.h"
#include "nvidia/nvrtc_api.h"

namespace npu::driver::cuda {
namespace {

namespace fs = std::filesystem;
using std::to_string;

// CUDA 12.1 raised the limit on a kernel's arguments, which fused kernels can need.
constexpr int kOldestVersion = 1201;

std::string dotted(int version) {
  return to_string(version / 100) + "." + to_string(version % 100);
}

// Wheels come first, as they do for torch, so that the process has one copy of each library.
std::optional<SharedLibrary> find(const Options& options, const std::string& file,
                                  const std::string& wheel_folder) {
  std::vector<fs::path> paths;
  for (const fs::path folder : options.package_folders) {
    paths.push_back(folder / "nvidia" / wheel_folder / "lib" / file);
  }
  paths.insert(paths.end(), {file, "/usr/local/cuda/lib64/" + file});
  for (const fs::path& path : paths) {
    try {
      return SharedLibrary(path);
    } catch (const std::runtime_error&) {
    }
  }
  return std::nullopt;
}

// A driver runs what was built for its own major version or an older one. Since CUDA 13 all the
// toolkit's wheels share a folder.
std::optional<SharedLibrary> find_in_toolkit(const Options& options, int driver_version,
                                             const std::string& stem, const char* cuda12_folder) {
  for (int major = driver_version / 100; major >= kOldestVersion / 100; --major) {
    const std::string folder = major == 12 ? cuda12_folder : "cu" + to_string(major);
    if (auto library = find(options, stem + ".so." + to_string(major), folder)) return library;
  }
  return std::nullopt;
}

int load_driver() {
  try {
    cu::load(SharedLibrary("libcuda.so.1"));
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(std::string(error.what()) + ". An NVIDIA GPU needs NVIDIA's driver");
  }
  const int reported = query("cuDriverGetVersion", cu::DriverGetVersion);
  const int version = reported / 1000 * 100 + reported % 1000 / 10;
  if (version < kOldestVersion) {
    throw std::runtime_error("NVIDIA's driver supports CUDA " + dotted(version) +
                             ". Update it to one for " + dotted(kOldestVersion) + " or later");
  }
  if (const cu::Status status = cu::Init(0); status != cu::SUCCESS) {
    throw std::runtime_error("NVIDIA's driver did not start: " + describe(status));
  }
  return version;
}

void load_nvrtc(const Options& options, int driver_version) {
  const auto library = find_in_toolkit(options, driver_version, "libnvrtc", "cuda_nvrtc");
  if (library) nvrtc::load(*library);
  if (!library || nvrtc_version() < kOldestVersion) {
    const int major = driver_version / 100;
    const std::string wheel = major == 12 ? "-cu12" : "==" + to_string(major) + ".*";
    throw std::runtime_error(
        "there is a GPU, but no NVRTC from " + dotted(kOldestVersion) + " to " + to_string(major) +
        ".x to compile for it. Install it: " + "`pip install \"nvidia-cuda-nvrtc" + wheel + "\"`");
  }
  // NVRTC asks the loader for this file by name, and the loader does not look beside NVRTC.
  Dl_info where{};
  dladdr(reinterpret_cast<void*>(nvrtc::Version), &where);
  const std::string builtins = "libnvrtc-builtins.so." + dotted(nvrtc_version());
  dlopen(fs::path(where.dli_fname).replace_filename(builtins).c_str(), RTLD_NOW | RTLD_LOCAL);
}

Toolkit load_toolkit(const Options& options, int driver_version) {
  load_nvrtc(options, driver_version);
  Toolkit toolkit{dotted(driver_version) + ", NVRTC " + dotted(nvrtc_version())};
  const auto note = [&](const char* name, size_t (*version)()) {
    toolkit.versions +=
        std::string(", ") + name + " " + (version ? dotted(version() / 100) : "not found");
    return version != nullptr;
  };
  if (std::ranges::count(options.libraries, "cublaslt")) {
    const auto library = find_in_toolkit(options, driver_version, "libcublasLt", "cublas");
    if (library) lt::load(*library);
    toolkit.has_cublaslt = note("cuBLASLt", lt::GetVersion);
  }
  if (std::ranges::count(options.libraries, "cudnn")) {
    if (const auto library = find(options, "libcudnn.so.9", "cudnn")) dnn::load(*library);
    toolkit.has_cudnn = note("cuDNN", dnn::GetVersion);
  }
  return toolkit;
}

}  // namespace

std::string describe(cu::Status status) {
  const char *name = nullptr, *text = nullptr;
  cu::GetErrorName(status, &name);
  cu::GetErrorString(status, &text);
  return name && text ? std::string(name) + " (" + text + ")" : "CUDA error " + to_string(status);
}

Devices open(const Options& options) {
  const int driver_version = load_driver();
  const int count = query("cuDeviceGetCount", cu::DeviceGetCount);
  if (count == 0) throw std::runtime_error("NVIDIA's driver lists no GPU");
  const Toolkit toolkit = load_toolkit(options, driver_version);
  Devices devices;
  for (int index = 0; index < count; ++index) {
    devices.push_back(make_device(query("cuDeviceGet", cu::DeviceGet, index), toolkit));
  }
  return devices;
}

}  // namespace npu::driver::cuda
