// Pass ${number}
${start}
if (!in_parts || pass == ${number}) {
#if ACROSS
  for (idx position = begin + member; position < end; position += team) {
    ${locate_position}
    ${skip_unowned}
    ${elements}
  }
#else
  // An element's thread depends only on its position. Fusion may cut dimension 0 finer, and every
  // sum still adds the same numbers in the same order.
  for (idx position = begin + member * LANES; position < end;) {
    ${locate_position}
    const idx room = ONE_RUN ? LANES : m_min(LANES - (position & (LANES - 1)), size0 - c0);
    const int count = m_min(room, end - position);
    ${elements}
    position += room;
    if (ONE_RUN || (position & (LANES - 1)) == 0) position += (team - 1) * LANES;
  }
  c0 = 0;
#endif
} else if (pass > ${number}) {
  for (i32 other = member; other < parts; other += team) {
    ${merge}
  }
}
${finish}
