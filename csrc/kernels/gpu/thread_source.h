#pragma once

#include "kernels/program_source.h"

namespace npu::kernels::gpu {

// The statements that one thread runs for `count` neighbouring elements along `lane_dim`, of at
// most `lanes`. It loads them all into registers first, as vectors where they are contiguous and
// aligned, and stores them last. Alignment is tested at run time, so it is no part of the key.
//
// With one lane there is no `count`, and `lane` stays 0.
class ThreadSource : public ProgramSource {
 public:
  ThreadSource(const Program& program, int lane_dim, int lanes = 1)
      : ProgramSource(program, lane_dim), lanes_(lanes) {}

  // Declares the coordinates, `lane`, and the Uniform and Row values.
  Lines declarations() const;
  std::vector<int> writes() const;
  // Computes Element values. `then` follows for each element, and can use them.
  std::string elements(const std::vector<int>& roots, const Lines& then = {}, int pass = 0) const;
  std::string row_values(const std::vector<int>& roots) const;

 private:
  bool in_registers(const Node& node) const;
  std::string element(const Node& node, const std::string& offset) const override;

  int lanes_;
};

}  // namespace npu::kernels::gpu
