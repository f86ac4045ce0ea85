#pragma once

#include <functional>

#include "kernels/program.h"

namespace npu::kernels {

// The name of a kernel argument, such as size2 or stride3_0.
struct Name {
  Name(const char* stem, int first = -1, int second = -1)
      : stem(stem), first(first), second(second) {}
  std::string str() const;

  const char* stem;
  int first;
  int second;
};

// One run of a kernel. It collects the arguments, from which it also derives the signature, and
// finds the kernel by its key. Whatever shapes the source must be in the key, and sizes, offsets
// and scalars must not. The runtime lock is held for the object's lifetime.
class Launch {
 public:
  // `family` and `what` are string literals. `what` names the operator in errors.
  Launch(Stream& stream, const char* family, const char* what);

  template <class Plain>
  void key(const Plain& value) {
    static_assert(std::has_unique_object_representations_v<Plain>);
    key_.append(reinterpret_cast<const char*>(&value), sizeof value);
  }
  // A #define in the source, and part of the key.
  void define(const char* name, int value);
  // Defines GROUP_SIZE. Without this call a group is one work item.
  void set_group_size(int size);
  // Returns the argument's position, for set_word.
  int word(Name name, int64_t bits, ScalarType type = ScalarType::Long);
  void set_word(int position, int64_t bits) { words_[position] = bits; }
  void pointer(Name name, const Block* block, int64_t offset, ScalarType dtype);

  // Arguments added under a scope, a string literal, are declared only where the source asks for
  // them. Several programs can then share a kernel. Null is the scope of the whole kernel.
  void set_scope(const char* scope) { scope_ = scope; }
  std::vector<std::string> declarations(const char* scope) const;

  Stream& stream() const { return stream_; }
  const std::string& key() const { return key_; }
  std::string source() const;
  // Whether the kernel is in memory or, if `search_disk`, can be loaded without compiling.
  bool ready(bool search_disk);
  void compile();
  void run(int64_t groups);

  // Returns the statements of the kernel. Called only when source is needed.
  std::function<std::string()> body;
  // Likewise, for any types and functions that go ahead of the kernel.
  std::function<std::string()> functions;

 private:
  struct Parameter {
    Name name;
    ScalarType dtype;
    bool is_pointer;
    const char* scope;
  };

  // Whether the arguments exceed the device's limit. The words then travel through its memory.
  bool spills() const;
  BlockRef spill();

  RuntimeLock lock_;
  Stream& stream_;
  const char* what_;
  const char* scope_ = nullptr;
  size_t group_size_ = 1;
  std::string key_;
  c10::SmallVector<std::pair<const char*, int>, 8> defines_;
  // One parameter to a word. A pointer's word is its offset into its buffer.
  c10::SmallVector<Parameter, 32> parameters_;
  c10::SmallVector<int64_t, 32> words_;
  c10::SmallVector<const driver::Buffer*, 8> buffers_;
  std::shared_ptr<const driver::Kernel> kernel_;
};

// How many work items to cut `cost` into, where one unit is about one simple operation on one
// element.
int64_t work_items_for(const Stream& stream, int64_t cost);

// Whether to use the schedules in kernels/gpu, which are shaped for work groups.
bool uses_gpu_schedules(const Stream& stream);

}  // namespace npu::kernels
