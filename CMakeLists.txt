cmake_minimum_required(VERSION 3.20.6...3.28.0 FATAL_ERROR)

project(VoxelFlow)

# The catalogue's checks read this file as text, so the addresses are literal.
# `cmake -P Addresses.cmake` writes them from VoxelFlow.json.
set(EXTENSION_HOMEPAGE "https://example.invalid/SlicerVoxelFlow")
set(EXTENSION_CONTRIBUTORS "VoxelFlow contributors")
set(EXTENSION_DESCRIPTION "Outline organs and lesions in 3D scans from a few brush strokes, with no training data. Structures can be grouped, nested or kept star-shaped; thick slices can be interpolated, and the gaps between drawn slices filled; MRI phase can be filtered into susceptibility-weighted images.")
set(EXTENSION_ICONURL "https://example.invalid/SlicerVoxelFlow/raw/main/MaxFlowSeg/Resources/Icons/MaxFlowSeg.png")
set(EXTENSION_SCREENSHOTURLS "https://example.invalid/SlicerVoxelFlow/raw/main/docs/images/result.png")
set(EXTENSION_DEPENDS "NA")
set(EXTENSION_LICENSE_FILE "${CMAKE_CURRENT_SOURCE_DIR}/LICENSE.txt")
set(EXTENSION_README_FILE "${CMAKE_CURRENT_SOURCE_DIR}/README.md")

find_package(Slicer REQUIRED)
include(${Slicer_USE_FILE})

add_subdirectory(Libs)
add_subdirectory(MaxFlowSeg)
add_subdirectory(SliceInterp)
add_subdirectory(PhaseFilter)

include(${Slicer_EXTENSION_GENERATE_CONFIG})
include(${Slicer_EXTENSION_CPACK})
