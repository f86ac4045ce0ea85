${hoisted}
${declare}
if (count == LANES && (0${load_misalignment}) == 0) {
  ${vector_loads}
} else EACH_LANE {
  ${unit_loads}
}
EACH_LANE {
  ${strided_loads}
}
EACH_LANE {
  ${body}
}
EACH_LANE {
  ${strided_stores}
}
if (count == LANES && (0${store_misalignment}) == 0) {
  ${vector_stores}
} else EACH_LANE {
  ${unit_stores}
}
