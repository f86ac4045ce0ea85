${defines}
typedef struct { i64 word[${words}]; } Arguments;

#ifndef GROUP_SIZE
#define GROUP_SIZE 1
#endif
KERNEL void FOR_GROUPS_OF(GROUP_SIZE) npu_main(${buffers,}const Arguments args) {
  ${arguments}
  ${body}
}
