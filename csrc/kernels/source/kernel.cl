${defines}
typedef struct { i64 word[${words}]; } Arguments;

#ifdef GROUP_SIZE
KERNEL void FOR_GROUPS_OF(GROUP_SIZE) npu_main(${buffers,}const Arguments args) {
#else
// A CPU runtime copies a kernel into each of its launchers. Out of line, it is compiled once.
OUT_OF_LINE void work(${buffers,}const Arguments args, const i64 work_item) {
#endif
  ${arguments}
  ${body}
}
#ifndef GROUP_SIZE
KERNEL void npu_main(${buffers,}const Arguments args) { work(${buffer_names,}args, WORK_ITEM); }
#endif
