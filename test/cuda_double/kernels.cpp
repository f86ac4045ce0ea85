// Loads real cubins, and checks each launch against what the cubin says of its kernel.
#include <elf.h>

#include <cstring>
#include <map>
#include <string_view>

#include "double.h"

struct CUfunc_st {
  int device;
  int architecture;
  // By position.
  std::map<int, size_t> parameter_sizes;
  int max_threads = 1024;
  bool loaded = true;
  bool launched = false;
};

struct CUmod_st {
  CUfunc_st function;
};

namespace {

template <class Value>
Value read(const char* place) {
  Value value;
  memcpy(&value, place, sizeof value);
  return value;
}

std::string_view section(const char* image, std::string_view name) {
  const auto header = read<Elf64_Ehdr>(image);
  const auto at = [&](int i) {
    return read<Elf64_Shdr>(image + header.e_shoff + i * header.e_shentsize);
  };
  for (int i = 0; i < header.e_shnum; ++i) {
    if (image + at(header.e_shstrndx).sh_offset + at(i).sh_name == name) {
      return {image + at(i).sh_offset, at(i).sh_size};
    }
  }
  return {};
}

// A record is a format, an attribute, and two bytes: a value, or the size of the one that follows.
void read_attributes(std::string_view records, CUfunc_st& function) {
  constexpr char kSized = 4, kMaxThreads = 0x05, kParameter = 0x17, kLargeParameter = 0x45;
  while (!records.empty()) {
    const char* value = records.data() + 4;
    if (records[1] == kMaxThreads) function.max_threads = read<uint32_t>(value);
    if (records[1] == kParameter || records[1] == kLargeParameter) {
      const uint32_t bits = read<uint32_t>(value + 8);
      function.parameter_sizes[read<uint16_t>(value + 4)] =
          records[1] == kParameter ? bits >> 18 : bits & 0xFFFF;
    }
    records.remove_prefix(4 + (records[0] == kSized ? read<uint16_t>(value - 2) : 0));
  }
}

}  // namespace

CUresult cuModuleLoadData(CUmodule* module, const void* data) {
  FAIL_IF_ASKED("cuModuleLoadData");
  const char* image = static_cast<const char*>(data);
  const auto header = read<Elf64_Ehdr>(image);
  REQUIRE(!memcmp(header.e_ident, ELFMAG, SELFMAG) && header.e_machine == EM_CUDA);
  const int architecture = header.e_flags >> (header.e_ident[EI_ABIVERSION] >= 8 ? 8 : 0) & 0xFF;
  int major = 0, minor = 0;
  cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, current_device());
  cuDeviceGetAttribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, current_device());
  REQUIRE(architecture / 10 == major && architecture % 10 <= minor);
  *module = new CUmod_st{{current_device(), architecture}};
  read_attributes(section(image, ".nv.info.npu_main"), (*module)->function);
  return CUDA_SUCCESS;
}

CUresult cuModuleUnload(CUmodule module) {
  REQUIRE(module->function.device == current_device() && (!module->function.launched || idle()));
  Entry("unload");
  // It stays in memory, so that a later launch is caught.
  module->function.loaded = false;
  return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  FAIL_IF_ASKED("cuModuleGetFunction");
  REQUIRE(!strcmp(name, "npu_main") && !module->function.parameter_sizes.empty());
  *function = &module->function;
  return CUDA_SUCCESS;
}

CUresult cuFuncGetAttribute(int* value, CUfunction_attribute attribute, CUfunction function) {
  FAIL_IF_ASKED("cuFuncGetAttribute");
  REQUIRE(attribute == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
  *value = setting("DOUBLE_MAX_THREADS", function->max_threads);
  return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned groups, unsigned grid_y, unsigned grid_z,
                        unsigned threads, unsigned block_y, unsigned block_z, unsigned,
                        CUstream stream, void** parameters, void** extra) {
  FAIL_IF_ASKED("cuLaunchKernel");
  REQUIRE(function->loaded && function->device == current_device() && !extra);
  REQUIRE(groups > 0 && groups <= setting("DOUBLE_MAX_GRID", INT32_MAX) && grid_y * grid_z == 1);
  REQUIRE(threads > 0 && threads <= function->max_threads && block_y * block_z == 1);
  function->launched = true;
  std::string words;
  for (const auto& [position, size] : function->parameter_sizes) {
    const char* parameter = static_cast<const char*>(parameters[position]);
    const bool is_buffer = position + 1 < std::ssize(function->parameter_sizes);
    if (is_buffer) memory_at(read<void*>(parameter), 1);
    for (size_t at = 0; at < size; at += 8) {
      words += (words.empty() ? "" : ", ") + std::to_string(read<int64_t>(parameter + at));
    }
  }
  Entry("launch")("stream", enqueue_on(stream))("architecture", function->architecture)(
      "buffers", function->parameter_sizes.size() - 1)("words", "[" + words + "]");
  return CUDA_SUCCESS;
}
