for (i64 position = begin; position < end; ++position) {
  ${hoisted}
  LANES for (i64 lane = 0; lane < width; ++lane) {
    const i64 slot = lane;
    ${body}
  }
  ${next_position}
}
