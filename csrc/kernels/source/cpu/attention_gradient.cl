// A work item takes whole heads of keys, so it alone adds to their gradients.
DECLARE_MATRIX(turned_queries, MAX_FEATURES)
DECLARE_MATRIX(turned_grad, MAX_FEATURES)
DECLARE_MATRIX(sums, MAX_FEATURES)
DECLARE_MATRIX(scores, KEYS)
DECLARE_MATRIX(slopes, KEYS)
DECLARE_MATRIX(shift, 1)
DECLARE_MATRIX(total, 1)
DECLARE_MATRIX(mean_slope, 1)
#define FIND_SLOPES                                                                                        \
  product(slopes, pitch, HEAD(value, key_head) + first_key * value_stride1, value_stride1, 1, turned_grad, \
          pitch, some, pitch, value_features, false);
NO_UNROLL for (i64 task = work_item * item_tasks; task < m_min((work_item + 1) * item_tasks, tasks); ++task) {
  const i64 key_head = task % (heads / group), batch = task / (heads / group);
  GLOBAL T *const to_keys = HEAD(grad_key, key_head), *const to_values = HEAD(grad_value, key_head);
  NO_UNROLL for (i64 row = 0; row < keys; ++row) {
    NO_UNROLL for (int i = 0; i < features; i += WIDTH) store_first(to_keys + row * grad_key_stride1 + i, 0, features - i);
    NO_UNROLL for (int i = 0; i < value_features; i += WIDTH) store_first(to_values + row * grad_value_stride1 + i, 0, value_features - i);
  }
  NO_UNROLL for (i64 head = key_head * group; head < (key_head + 1) * group; ++head) {
    NO_UNROLL for (i64 first = 0; first < queries; first += tile_queries) {
      START_TILE(head, first)
      load_turned(&tile, turned_grad, HEAD(grad, head), grad_stride1, 1, value_features);
      load_turned(&tile, shift, HEAD(logsumexp, head), logsumexp_stride1, 1, 1);

      // A first pass over the keys measures the total weight and the mean slope, unless the saved
      // results give them. A large logsumexp, as from a finite mask, has rounded the total away.
      int measures = out_is_rounded;
      SIMD for (i64 i = 0; i < count; ++i) measures |= m_abs(shift[i]) > 64;
      FOR_EACH_VECTOR {
        AT(total, 0) = !measures;
        AT(mean_slope, 0) = 0;
      }
      bool holds_only_block = false;
      if (measures) {
        FOR_EACH_KEY_BLOCK {
          if (!score(&tile, scores, first_key, some)) continue;
          holds_only_block = end <= KEYS;
          weigh(pitch, scores, some, shift, total);
          FIND_SLOPES
          add_products(pitch, mean_slope, scores, slopes, some);
        }
      } else {
        load_turned(&tile, sums, HEAD(out, head), out_stride1, 1, value_features);
        add_products(pitch, mean_slope, turned_grad, sums, value_features);
      }
      FOR_EACH_VECTOR {
        NO_UNROLL for (int row = 0; row < features; ++row) AT(sums, row) = 0;
      }

      FOR_EACH_KEY_BLOCK {
        if (!holds_only_block) {
          if (!score(&tile, scores, first_key, some)) continue;
          weigh(pitch, scores, some, shift, 0);
          FIND_SLOPES
        }
        FOR_EACH_VECTOR {
          const Vector inverse = AT(total, 0) == 0 ? (Vector)0 : 1 / AT(total, 0), mean = AT(mean_slope, 0) * inverse;
          NO_UNROLL for (int key = 0; key < some; ++key) {
            const Vector probability = AT(scores, key) * inverse;
            AT(scores, key) = probability;
            AT(slopes, key) = probability * (AT(slopes, key) - mean) * scale;
          }
        }
        product(sums, pitch, tile.keys + first_key * key_stride1, 1, key_stride1, slopes, pitch, features, pitch, some, true);
        product(to_keys + first_key * grad_key_stride1, grad_key_stride1, slopes, pitch, 1,
                HEAD(query, head) + first * query_stride1, query_stride1, some, features, count, true);
        product(to_values + first_key * grad_value_stride1, grad_value_stride1, scores, pitch, 1,
                HEAD(grad, head) + first * grad_stride1, grad_stride1, some, value_features, count, true);
      }
      store_turned(&tile, sums, HEAD(grad_query, head), grad_query_stride1, features);
    }
  }
}
