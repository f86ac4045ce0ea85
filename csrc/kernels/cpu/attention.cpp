#include "kernels/cpu/attention.h"

#include <bit>

#include "kernels/cpu/vectors.h"
#include "kernels/program_source.h"

namespace npu::kernels::cpu {
namespace {

// As few tiles as will do, of about the same number of whole vectors.
int64_t tile_queries(const Vectors& vectors, int64_t queries) {
  return round_up(ceil_div(queries, ceil_div(queries, vectors.panel())), vectors.width);
}

// `file` is a string literal.
void run(Launch& launch, const Attention& a, const char* file, int64_t tasks) {
  const Vectors vectors(launch.stream(), ScalarType::Float);
  const Dims &query = a.query.sizes, &key = a.key.sizes;
  // A single query pays for the memory that a vector of them would share.
  const int64_t rows = round_up(query[1], vectors.width) * query[2] * query[3];
  const int64_t cost = rows * key[1] * (query[0] + a.value.sizes[0]) / vectors.width;
  const int64_t item_tasks = ceil_div(tasks, work_items_for(launch.stream(), cost));

  launch.key(file);
  launch.define("MAX_FEATURES", kMaxAttentionFeatures);
  vectors.bind(launch, {"cpu/attention_scores.cl"});
  bind_array(launch, "query", "query_stride", a.query);
  bind_array(launch, "key", "key_stride", a.key);
  bind_array(launch, "value", "value_stride", a.value);
  bind_array(launch, "out", "out_stride", a.out);
  bind_array(launch, "logsumexp", "logsumexp_stride", a.logsumexp);
  bind_array(launch, "mask", "mask_stride", a.mask.value_or(a.query));
  launch.word("has_mask", a.mask.has_value());
  launch.word("causal", a.causal);
  launch.word("scale", std::bit_cast<uint32_t>(a.scale), ScalarType::Float);
  launch.word("features", query[0]);
  launch.word("value_features", a.value.sizes[0]);
  launch.word("queries", query[1]);
  launch.word("tile_queries", tile_queries(vectors, query[1]));
  launch.word("keys", key[1]);
  launch.word("heads", query[2]);
  launch.word("group", query[2] / key[2]);
  launch.word("tasks", tasks);
  launch.word("item_tasks", item_tasks);
  launch.body = [file] {
    at::jit::TemplateEnv env;
    return fill_template(file, env);
  };
  launch.run(ceil_div(tasks, item_tasks));
}

}  // namespace

void attend(Stream& stream, const Attention& a) {
  const Vectors vectors(stream, ScalarType::Float);
  const int64_t queries = a.query.sizes[1], heads = a.query.sizes[2] * a.query.sizes[3];
  Launch launch(stream, "attention", a.name);
  if (queries <= vectors.width / 4) {
    run(launch, a, "cpu/attention_single.cl", heads * queries);
  } else {
    run(launch, a, "cpu/attention.cl", heads * ceil_div(queries, tile_queries(vectors, queries)));
  }
}

void find_gradients(Stream& stream, const Attention& a, const Attention::Gradients& grads) {
  Launch launch(stream, "attention", a.name);
  bind_array(launch, "grad", "grad_stride", grads.out);
  bind_array(launch, "grad_query", "grad_query_stride", grads.query);
  bind_array(launch, "grad_key", "grad_key_stride", grads.key);
  bind_array(launch, "grad_value", "grad_value_stride", grads.value);
  launch.word("out_is_rounded", grads.out_is_rounded);
  run(launch, a, "cpu/attention_gradient.cl", a.key.sizes[2] * a.key.sizes[3]);
}

}  // namespace npu::kernels::cpu
