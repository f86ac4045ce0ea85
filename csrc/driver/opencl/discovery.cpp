// Finds an OpenCL implementation and chooses its devices.
#include <ftw.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <optional>

#include "driver/opencl/opencl.h"

namespace npu::driver::opencl {
namespace {

namespace fs = std::filesystem;

// Sets a variable that a vendor library reads as it starts, without passing it on to children.
class ScopedVariable {
 public:
  ScopedVariable(const char* name, const std::string& value) : name_(name) {
    if (const char* old = getenv(name)) old_ = old;
    setenv(name, value.c_str(), 1);
  }
  ~ScopedVariable() { old_ ? setenv(name_, old_->c_str(), 1) : unsetenv(name_); }

 private:
  const char* name_;
  std::optional<std::string> old_;
};

// PoCL aborts on a damaged cache, so each process gives it an empty one. Ours is checksummed.
const std::string& pocl_scratch_folder() {
  static std::string folder = fs::temp_directory_path() / "torch_accel-XXXXXX";
  static const pid_t owner = getpid();
  if (!mkdtemp(folder.data())) throw std::runtime_error("cannot create the folder " + folder);
  atexit([] {
    if (getpid() != owner) return;
    // The libtorch of some wheels exports a std::filesystem::remove_all that crashes.
    const auto remove = [](const char* path, const struct stat*, int, FTW*) {
      return ::remove(path);
    };
    nftw(folder.c_str(), remove, 16, FTW_DEPTH | FTW_PHYS);
  });
  return folder;
}

std::vector<cl::Device> devices_of_type(cl::Bits type) {
  cl::Uint count = 0;
  if (cl::GetPlatformIDs(0, nullptr, &count) != cl::SUCCESS) return {};
  std::vector<cl::Platform> platforms(count);
  cl::GetPlatformIDs(count, platforms.data(), nullptr);
  std::vector<cl::Device> ids;
  for (cl::Platform platform : platforms) {
    if (cl::GetDeviceIDs(platform, type, 0, nullptr, &count) != cl::SUCCESS) continue;
    ids.resize(ids.size() + count);
    cl::GetDeviceIDs(platform, type, count, ids.data() + ids.size() - count, nullptr);
    // A second platform would offer the same CPU again.
    if (type == cl::DEVICE_TYPE_CPU) break;
  }
  return ids;
}

Devices open_library(const std::string& library) {
  cl::load(SharedLibrary(library));
  auto ids = devices_of_type(cl::DEVICE_TYPE_GPU | cl::DEVICE_TYPE_ACCELERATOR);
  if (ids.empty()) ids = devices_of_type(cl::DEVICE_TYPE_CPU);
  if (ids.empty()) throw std::runtime_error(library + " lists no device");
  Devices devices;
  for (cl::Device id : ids) devices.push_back(make_device(id));
  return devices;
}

}  // namespace

Devices open(const Options& options) {
  const SignalHandlerGuard signal_handlers;
  const ScopedVariable cache("POCL_CACHE_DIR", pocl_scratch_folder());
  const ScopedVariable division("POCL_SIGFPE_HANDLER", "0");
  // Read at each launch. Without it PoCL compiles a kernel again for each class of grid size.
  setenv("POCL_WORK_GROUP_SPECIALIZATION", "0", 0);
  try {
    return open_library("libOpenCL.so.1");
  } catch (const std::runtime_error& error) {
    const fs::path intel_runtime = fs::path(options.package_libraries) / "libintelocl.so";
    // The loader and the .icd file in Intel's wheel both look in the wrong places.
    if (fs::exists(intel_runtime)) return open_library(intel_runtime);
    throw std::runtime_error(
        std::string(error.what()) +
        ". Install your GPU vendor's OpenCL driver, or a CPU device: `sudo apt-get install "
        "pocl-opencl-icd`, or `pip install \".[cpu]\"` in the torch_accel checkout");
  }
}

}  // namespace npu::driver::opencl
