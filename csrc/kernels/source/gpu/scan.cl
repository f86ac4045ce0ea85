// Each member of a team takes one stretch of its part. It finds the stretch's total, joins the
// totals of all that comes before, and goes over the stretch again to store. Where there are
// several parts, an earlier launch leaves their totals in `partials`.
typedef ${T} T;
#if ASSOCIATIVE
LOCAL T members[GROUP_SIZE];
LOCAL T squads[GROUP_SIZE];
LOCAL T earlier_parts[GROUP_SIZE];
#endif
${teams}
${declarations}
${locate_row}
const idx stretch = part_length >> team_shift, begin = part * part_length + member * stretch;
const idx end = has_row ? m_min(begin + stretch, row_length) : begin;
#define EACH_PACK for (c0 = begin; c0 < end; c0 += LANES)
T input = ${initial};

#if ASSOCIATIVE
#define JOIN_TO(total, value) { const T a = total, b = value; total = ${join}; }
if (team > 1 || !storing) EACH_PACK {
  const int count = m_min(end - c0, (idx)LANES);
  ${carry}
}
const T own = input;
members[LOCAL_ID] = own;
const i32 share = (part + team - 1) >> team_shift;
input = ${initial};
for (i32 other = member * share; storing && other < m_min((member + 1) * share, part); ++other) {
  JOIN_TO(input, partials[other * rows + row])
}
earlier_parts[LOCAL_ID] = input;
LOCAL_BARRIER;

const i32 squad_start = member & -SQUAD;
T in_squad = ${initial};
for (i32 other = squad_start; other < member; ++other) JOIN_TO(in_squad, members[TEAM_MATE(other)])
T through_own = in_squad;
JOIN_TO(through_own, own)
squads[LOCAL_ID] = through_own;
LOCAL_BARRIER;

input = ${initial};
for (i32 other = 0; storing && other < m_min(team, part); ++other) {
  JOIN_TO(input, earlier_parts[TEAM_MATE(other)])
}
for (i32 other = SQUAD - 1; other < squad_start; other += SQUAD) JOIN_TO(input, squads[TEAM_MATE(other)])
JOIN_TO(input, storing ? in_squad : through_own)
if (!storing && has_row && member == team - 1) partials[part * rows + row] = input;
#endif

if (storing) EACH_PACK {
  const int count = m_min(end - c0, (idx)LANES);
  ${carry_and_store}
}
