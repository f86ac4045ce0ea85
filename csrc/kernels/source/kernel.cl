${defines}
typedef struct { i64 word[${words}]; } Arguments;

KERNEL void npu_main(${buffers,}const Arguments args) {
  ${arguments}
  ${body}
}
