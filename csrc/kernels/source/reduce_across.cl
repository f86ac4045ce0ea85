// A long serial sum loses digits, so after every 32 terms its total moves to a second one.
${declare_banks}
const i64 whole = GRANULE == 1 ? width : width & -GRANULE;
for (i64 position = begin; position < end; ++position) {
  ${hoisted}
  LANES for (i64 lane = 0; lane < whole; ++lane) {
    const i64 slot = lane;
    ${take}
    ${body}
    ${put}
  }
  if (whole < width) {
    LANES for (i64 step = 0; step < GRANULE; ++step) {
      const i64 lane = whole + step, slot = lane;
      ${take}
      if ((i32)step < (i32)(width - whole)) {
        ${body}
      }
      ${put}
    }
  }
#if ${banks}
  if ((position & 31) == 31) {
    SIMD NO_UNROLL for (i64 slot = 0; slot < (width + 15 & -16); ++slot) {
      ${deposit}
    }
  }
#endif
  ${next_position}
}
#if ${banks}
if (end - begin >= 32) {
  SIMD NO_UNROLL for (i64 slot = 0; slot < (width + 15 & -16); ++slot) {
    ${withdraw}
  }
}
#endif
