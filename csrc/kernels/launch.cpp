#include "kernels/launch.h"

#include <ATen/code_template.h>

#include <algorithm>

#include "jit/compiler.h"
#include "jit/sources.h"
#include "kernels/kernel_table.h"
#include "kernels/user_source.h"
#include "runtime/capture.h"
#include "runtime/settings.h"

namespace npu::kernels {
namespace {

// Stands in for the memory of an empty tensor, which no kernel touches.
const BlockRef& placeholder(Stream& stream) {
  static auto& blocks = *new std::array<BlockRef, kMaxDevices>;
  BlockRef& block = blocks[stream.device_index()];
  if (!block) block = allocate_internal(stream, 64);
  return block;
}

std::string buffer_name(const Name& name, const char* scope) {
  return c10::str(name.str(), "_buffer", scope ? "_" : "", scope ? scope : "");
}

}  // namespace

std::string Name::str() const {
  return stem + (first < 0 ? "" : std::to_string(first)) +
         (second < 0 ? "" : "_" + std::to_string(second));
}

Launch::Launch(Stream& stream, const char* family, const char* what)
    : lock_(lock_runtime()), stream_(stream), what_(what) {
  key_.reserve(512);
  key(family);
  key(stream.device_index());
}

void Launch::define(const char* name, int value) {
  defines_.emplace_back(name, value);
  key(value);
}

void Launch::set_group_size(int size) {
  define("GROUP_SIZE", size);
  group_size_ = size;
}

int Launch::word(Name name, int64_t bits, ScalarType type) {
  parameters_.push_back({name, type, false, scope_});
  words_.push_back(bits);
  return words_.size() - 1;
}

void Launch::pointer(Name name, const Block* block, int64_t offset, ScalarType dtype) {
  const Block& memory = block ? *block : *placeholder(stream_).get();
  TORCH_CHECK(dtype != ScalarType::Double || has_fp64(stream_.device_index()), what_,
              ": this npu device has no float64");
  key(dtype);
  parameters_.push_back({name, dtype, true, scope_});
  words_.push_back(memory.offset + offset);
  buffers_.push_back(&memory.buffer());
}

std::vector<std::string> Launch::declarations(const char* scope) const {
  const char* words = spills() ? "((GLOBAL const i64*)(npu_spilled + args.word[0]))" : "args.word";
  std::vector<std::string> lines;
  for (size_t i = 0; i < parameters_.size(); ++i) {
    const auto& [name, dtype, is_pointer, its_scope] = parameters_[i];
    if (scope && its_scope ? std::string_view(scope) != its_scope : scope != its_scope) continue;
    const std::string word = c10::str(words, "[", i, "]");
    if (is_pointer) {
      const std::string type = "GLOBAL " + stored_name(dtype) + "*";
      lines.push_back(c10::str(type, " ", name.str(), " = (", type, ")(", buffer_name(name, scope),
                               " + ", word, ");"));
    } else {
      const std::string type = math_name(dtype);
      const std::string decode = c10::isFloatingType(dtype) ? "bits_" + type : "(" + type + ")";
      lines.push_back(c10::str("const ", type, " ", name.str(), " = ", decode, "(", word, ");"));
    }
  }
  return lines;
}

std::string Launch::source() const {
  std::vector<std::string> defines, buffers, buffer_names;
  for (const auto& [name, value] : defines_)
    defines.push_back(c10::str("#define ", name, " ", value));
  for (const auto& [name, dtype, is_pointer, scope] : parameters_) {
    if (!is_pointer) continue;
    buffers.push_back("GLOBAL u8* " + buffer_names.emplace_back(buffer_name(name, scope)));
  }
  if (spills()) buffers.push_back("GLOBAL u8* " + buffer_names.emplace_back("npu_spilled"));
  if (functions) defines.push_back(functions());
  at::jit::TemplateEnv env;
  env.v("defines", defines);
  env.d("words", spills() ? 1 : words_.size());
  env.v("buffers", buffers);
  env.v("buffer_names", buffer_names);
  env.v("arguments", declarations(nullptr));
  env.s("body", body());
  return at::jit::format(std::string(jit::embedded_source("kernels/source/kernel.cl")), env);
}

namespace {

std::string with_library(const std::string& kernel) {
  const std::string source = user_source_for(kernel) + kernel;
  const bool calls_rare = source.find("rare_") != std::string::npos;
  return c10::str(jit::embedded_source("kernels/source/math"),
                  jit::embedded_source("kernels/source/library"),
                  calls_rare ? jit::embedded_source("kernels/source/rare") : "", source);
}

}  // namespace

bool Launch::ready(bool search_disk) {
  if (!kernel_) kernel_ = find_kernel(key_);
  if (!kernel_ && search_disk) {
    if (auto kernel = jit::load_cached(stream_.device_index(), with_library(source()))) {
      kernel_ = add_kernel(key_, std::move(kernel));
    }
  }
  return kernel_ != nullptr;
}

void Launch::compile() {
  if (ready(true)) return;
  kernel_ = add_kernel(key_, jit::compile(stream_.device_index(), with_library(source()), what_));
}

bool Launch::spills() const {
  const size_t bytes = (words_.size() + buffers_.size()) * sizeof(int64_t);
  return bytes > stream_.device_info().max_argument_bytes * 3 / 2;
}

// Kernels write the words, a few at a time. Unlike a copy, that needs no host memory to outlive
// it, and a graph's replay can still replace the state of a generator among them.
BlockRef Launch::spill() {
  const int count = std::min<int>(stream_.device_info().max_argument_bytes / 8 - 1, 64);
  const int64_t total = std::ssize(words_);
  BlockRef memory = allocate_block(stream_, round_up(total, count) * sizeof(int64_t));
  for (int64_t first = 0; first < total; first += count) {
    Launch writer(stream_, "spill", what_);
    writer.set_group_size(1);
    writer.pointer("to", memory, first * sizeof(int64_t), ScalarType::Long);
    for (int i = 0; i < count; ++i) {
      writer.word({"value", i}, first + i < total ? words_[first + i] : 0);
    }
    writer.body = [count] {
      std::string text;
      for (int i = 0; i < count; ++i) text += c10::str("to[", i, "] = value", i, ";\n");
      return text;
    };
    writer.run(1);
  }
  return memory;
}

void Launch::run(int64_t groups) {
  compile();
  if (stream_.capture) stream_.capture->kept_kernels.insert(kernel_);
  const auto launch = [&](const auto& buffers, const auto& words) {
    stream_.launch(*kernel_, {static_cast<size_t>(groups), group_size_},
                   {buffers.data(), buffers.size()},
                   std::as_bytes(std::span(words.data(), words.size())), what_);
  };
  if (!spills()) return launch(buffers_, words_);
  const BlockRef memory = spill();
  auto buffers = buffers_;
  buffers.push_back(&memory->buffer());
  launch(buffers, std::array<uint64_t, 1>{memory->offset});
}

int64_t work_items_for(const Stream& stream, int64_t cost) {
  // Below this, waking another thread costs more than it saves.
  constexpr int64_t kCostPerItem = 1 << 15;
  if (cost < 2 * kCostPerItem) return 1;
  // Several items to a core even out cores that the host is also using.
  const int64_t cores = stream.device_info().compute_units, items = cost / kCostPerItem;
  return items < cores ? items : std::min(round_up(items, cores), 8 * cores);
}

bool uses_gpu_schedules(const Stream& stream) {
  return settings.debug_gpu_schedules || stream.device_info().kind != driver::DeviceKind::Cpu;
}

}  // namespace npu::kernels
