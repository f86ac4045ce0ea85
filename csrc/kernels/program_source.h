// Generates the statements of a program, which a schedule then places in its loops.
//
// A schedule keeps the coordinates in variables c0, c1, ... and runs its innermost loop over
// `lane`, an offset from the coordinate of one dimension.
#pragma once

#include <ATen/code_template.h>

#include "kernels/launch.h"

namespace npu::kernels {

using Lines = std::vector<std::string>;

// A lane_dim for a schedule that has no lanes.
constexpr int kNoLanes = -1;

// How an operand moves from lane to lane. This is all that a kernel's source knows of layout.
enum class Step : uint8_t { None, Unit, Any };

// Adds the program's key and arguments: size<d>, and those that ProgramSource's statements use.
void bind(Launch& launch, const Program& program, int lane_dim,
          ScalarType index_type = ScalarType::Long);

// Statements that set the coordinates of dimensions [first, last) from a linear index.
Lines locate(int first, int last, const std::string& index);
// A statement that moves those coordinates on by one.
std::string advance(int first, int last);

std::string substitute(std::string_view formula, const std::string& type, const Lines& inputs);
std::string fill_template(const char* path, at::jit::TemplateEnv& env);

class ProgramSource {
 public:
  // If `lanes_are_rows`, a Row value has one entry to a lane; otherwise it has one in all.
  ProgramSource(const Program& program, int lane_dim, bool lanes_are_rows = false);

  struct Loop {
    Lines hoisted;  // Before the loop over lanes.
    Lines body;
    std::vector<int> nodes;  // All that they compute.
  };

  // Declares the coordinates, the Uniform values and the arrays for Row values.
  Lines preamble(const char* index_type = "i64") const;
  // Computes `roots` and the values of their level that they need.
  Loop emit(const std::vector<int>& roots, Level level = Level::Element, int pass = 0) const;
  // Sets ${preamble}, and ${hoisted} and ${body} for all stores and the given extra roots.
  void fill(at::jit::TemplateEnv& env, std::vector<int> roots = {}) const;

  std::string name(int id) const;
  // How many reductions must finish, one after another, before the value exists.
  int stage(int id) const { return stages_[id]; }

  const Program& program() const { return program_; }

  template <class Predicate>
  std::vector<int> find(Predicate wanted) const {
    std::vector<int> ids;
    for (int id = 0; id < std::ssize(program_.nodes); ++id) {
      if (wanted(program_.nodes[id], id)) ids.push_back(id);
    }
    return ids;
  }

 protected:
  // Where the node's operand is at this lane.
  virtual std::string element(const Node& node, const std::string& offset = "") const;
  Step step(const Node& node) const;
  // Whether the node is a stash that an earlier pass has written.
  bool reloads(int id, int pass) const;

  const Program& program_;

 private:
  std::string expression(int id, bool reload) const;
  std::string write(int id) const;
  std::string origin(int id) const;

  int lane_dim_;
  bool lanes_are_rows_;
  std::vector<int> stages_;
};

}  // namespace npu::kernels
