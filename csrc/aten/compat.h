// Every difference between the supported versions of torch.
#pragma once

#include <torch/version.h>

#if TORCH_VERSION_MINOR < 13
#define NPU_OUTPUT_NAMES , at::DimnameList
#define NPU_NO_OUTPUT_NAMES , at::DimnameList()
#else
#define NPU_OUTPUT_NAMES
#define NPU_NO_OUTPUT_NAMES
#endif

#if TORCH_VERSION_MINOR < 15
#define NPU_CHECK_GRID_SAMPLER_3D(input, grid, mode) check_grid_sampler_3d(input, grid, mode)
#define NPU_CHECK_PADDING(rank, input, sizes) check_valid_input<rank>(input, sizes)
#else
#define NPU_CHECK_GRID_SAMPLER_3D(input, grid, mode) check_grid_sampler_3d(input, grid)
#define NPU_CHECK_PADDING(rank, input, sizes) check_valid_input(input, sizes, rank)
#endif

#define NPU_ANGLE_HEEDS_SIGN_OF_ZERO (TORCH_VERSION_MINOR >= 16)

#if __has_include(<ATen/core/GraphImplInterface.h>)
#define NPU_HAS_ACCELERATOR_GRAPH 1
#else
#define NPU_HAS_ACCELERATOR_GRAPH 0
#endif
