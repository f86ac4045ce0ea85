#include "kernels/gpu/grid.h"
#include "kernels/gpu/indexing.h"
#include "kernels/gpu/schedules.h"
#include "kernels/gpu/thread_source.h"

namespace npu::kernels::gpu {

void run_scan(Stream& stream, const Program& program, bool across, Value initial, Value next,
              bool associative) {
  const int rank = program.sizes.size();
  const int64_t length = program.sizes[0], rows = product(program.sizes) / length;
  const Teams teams = associative ? Teams::for_rows(stream, rows, length, across)
                                  : Teams::one_thread_to_a_row(rows, length, across);
  const BlockRef partials =
      teams.parts > 1 ? allocate_block(stream, teams.parts * rows * 8) : BlockRef();

  Launch launch(stream, "scan", program.name);
  launch.define("ASSOCIATIVE", associative);
  launch.key(std::array{initial.id, next.id});
  Indexing indexing(launch, fits_32_bits(program));
  const int64_t row_groups = bind(launch, indexing, teams);
  indexing.bind(program, across);
  indexing.bind_split(program, 1, rank);
  launch.pointer("partials", partials, 0, initial.type());
  const int storing_word = launch.word("storing", false, ScalarType::Int);
  launch.body = [&] {
    const ThreadSource source(program, across, teams.lanes());
    const std::string type = math_name(initial.type());
    const Lines carry = {"input = " + source.name(next.id) + ";"};
    std::vector<int> roots = source.writes();
    roots.push_back(next.id);
    at::jit::TemplateEnv env;
    env.s("T", type);
    env.s("initial", source.name(initial.id));
    env.s("join", associative ? substitute(program.nodes[next.id].formula, type, {"a", "b"}) : "");
    env.v("declarations", source.declarations());
    env.s("locate_row", split(1, rank, "row"));
    env.s("carry", source.elements({next.id}, carry));
    env.s("carry_and_store", source.elements(roots, carry));
    return kernel_body("scan.cl", env);
  };
  if (teams.parts > 1) launch.run(row_groups * teams.parts);
  launch.set_word(storing_word, true);
  launch.run(row_groups * teams.parts);
}

}  // namespace npu::kernels::gpu
