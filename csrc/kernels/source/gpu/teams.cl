const i32 team = 1 << team_shift, group_rows = GROUP_SIZE >> team_shift;
const i32 member = ACROSS ? LOCAL_ID / group_rows : LOCAL_ID & (team - 1);
const i32 place = ACROSS ? LOCAL_ID & (group_rows - 1) : LOCAL_ID >> team_shift;
#define TEAM_MATE(number) (ACROSS ? (number) * group_rows + place : place * team + (number))
const i32 part = GROUP_ID / row_groups;
const idx wanted_row = (idx)(GROUP_ID - part * row_groups) * group_rows + place;
// A team beyond the last row has no elements, but must still reach the barriers.
const bool has_row = wanted_row < rows;
const idx row = has_row ? wanted_row : rows - 1;
// A team exchanges values in two rounds: within squads, and then between them.
#define SQUAD 16
