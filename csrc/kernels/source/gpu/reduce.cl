// Members of a team take LANES positions of their part in turn. Parts exchange their totals through
// memory, so where there are several, each pass is a launch.
#define PARTIAL(T, reducer, number) ((GLOBAL T*)(partials + ((i64)(reducer) * parts + (number)) * rows))[row]
#define OWNER(offset) (i32)((u64)((u32)(offset) * 0x9E3779B9u) * (u32)parts >> 32)
#if ALONE
#define team_shift 0
#define EXCHANGE(T)
#define SHARE_TOTAL(T, total, combine)
#else
#define EXCHANGE(T) LOCAL T members_##T[GROUP_SIZE]; LOCAL T squads_##T[GROUP_SIZE];
// Every member ends with the same total. Each barrier also frees the array that was read before it.
#define SHARE_TOTAL(T, total, combine)                                       \
  members_##T[LOCAL_ID] = total;                                             \
  LOCAL_BARRIER;                                                             \
  if (member < SQUAD) {                                                      \
    for (i32 other = member + SQUAD; other < team; other += SQUAD) {         \
      const T theirs = members_##T[TEAM_MATE(other)];                        \
      combine                                                                \
    }                                                                        \
    squads_##T[LOCAL_ID] = total;                                            \
  }                                                                          \
  LOCAL_BARRIER;                                                             \
  total = squads_##T[TEAM_MATE(0)];                                          \
  for (i32 other = 1; other < m_min(team, SQUAD); ++other) {                 \
    const T theirs = squads_##T[TEAM_MATE(other)];                           \
    combine                                                                  \
  }
#endif
${exchanges}
${teams}
${declarations}
${locate_row}
const idx begin = PARTS_OWN_TARGETS ? 0 : part * part_length;
const idx end = has_row ? m_min(begin + part_length, row_length) : begin;
const bool in_parts = !ALONE && parts > 1, leads = has_row && member == 0;
const bool saves = in_parts && leads;
${steps}
#if !ALONE
// The results may replace what the other members have loaded.
BARRIER;
#endif
if (leads && part == 0 && pass == ${stages}) {
  ${results}
}
