#include <algorithm>

#include "driver/cuda/cuda.h"
#include "nvidia/nvrtc_api.h"

namespace npu::driver::cuda {
namespace {

void check_nvrtc(nvrtc::Status status) {
  if (status != nvrtc::SUCCESS) throw std::runtime_error(nvrtc::GetErrorString(status));
}

// Machine code also runs on later minor versions of its architecture.
int architecture_for(int capability) {
  int count = 0;
  check_nvrtc(nvrtc::GetNumSupportedArchs(&count));
  std::vector<int> known(count);
  check_nvrtc(nvrtc::GetSupportedArchs(known.data()));
  std::erase_if(known, [&](int each) { return each / 10 != capability / 10 || each > capability; });
  if (known.empty()) {
    throw std::runtime_error("NVRTC " + std::to_string(nvrtc_version() / 100) +
                             " cannot compile for sm_" + std::to_string(capability) +
                             ". Install one that can, or hide that GPU with CUDA_VISIBLE_DEVICES");
  }
  return std::ranges::max(known);
}

class Program {
 public:
  explicit Program(const std::string& source) {
    check_nvrtc(nvrtc::CreateProgram(&handle, source.c_str(), "kernel", 0, nullptr, nullptr));
  }
  Program(const Program&) = delete;
  ~Program() { nvrtc::DestroyProgram(&handle); }

  std::string output(auto get_size, auto get_bytes) const {
    size_t size = 0;
    check_nvrtc(get_size(handle, &size));
    std::string bytes(size, '\0');
    check_nvrtc(get_bytes(handle, bytes.data()));
    return bytes;
  }

  nvrtc::Program handle = nullptr;
};

}  // namespace

int nvrtc_version() {
  int major = 0, minor = 0;
  check_nvrtc(nvrtc::Version(&major, &minor));
  return 100 * major + minor;
}

Compiler::Compiler(int capability)
    : options_{"--gpu-architecture=sm_" + std::to_string(architecture_for(capability)),
               "--std=c++17", "--disable-warnings",
               // Fused and unfused kernels must round alike, and as the CPU does.
               "--fmad=false", "--ftz=false", "--prec-div=true", "--prec-sqrt=true"} {
  // Skips the declarations of textures and the like, and a second cache behind ours.
  if (nvrtc_version() >= 1204) options_.push_back("--minimal");
  if (nvrtc_version() >= 1209) options_.push_back("--no-cache");
}

std::string Compiler::compile(const std::string& source) const {
  const Program program(source);
  std::vector<const char*> options;
  for (const std::string& option : options_) options.push_back(option.c_str());
  const nvrtc::Status status =
      nvrtc::CompileProgram(program.handle, options.size(), options.data());
  if (status != nvrtc::SUCCESS) {
    const std::string log = program.output(nvrtc::GetProgramLogSize, nvrtc::GetProgramLog);
    throw std::runtime_error(std::string(nvrtc::GetErrorString(status)) + "\n" + log.c_str());
  }
  return program.output(nvrtc::GetCUBINSize, nvrtc::GetCUBIN);
}

std::string Compiler::signature() const {
  std::string text = "NVRTC " + std::to_string(nvrtc_version());
  for (const std::string& option : options_) text += " " + option;
  return text;
}

}  // namespace npu::driver::cuda
