cmake_minimum_required(VERSION 3.20.6...3.28.0 FATAL_ERROR)

project(VoxelFlow)

# The catalogue's checks read this file as text, so the addresses are literal.
# `cmake -P Addresses.cmake` writes them from VoxelFlow.json.
set(EXTENSION_HOMEPAGE "https://example.invalid/SlicerVoxelFlow")
set(EXTENSION_CONTRIBUTORS "VoxelFlow contributors")
# No semicolons: CMake would cut the description there.
set(EXTENSION_DESCRIPTION "Outline organs and lesions in 3D scans from a few brush strokes, with nothing to train and no need for a GPU. Also fills between drawn slices, makes thick slices thin, and filters MRI phase.")
set(EXTENSION_ICONURL "https://example.invalid/SlicerVoxelFlow/raw/main/Resources/VoxelFlow.png")
set(EXTENSION_SCREENSHOTURLS "https://example.invalid/SlicerVoxelFlow/raw/main/Resources/Screenshots/max-flow.png")
set(EXTENSION_DEPENDS "NA")
set(EXTENSION_LICENSE_FILE "${CMAKE_CURRENT_SOURCE_DIR}/LICENSE.txt")
set(EXTENSION_README_FILE "${CMAKE_CURRENT_SOURCE_DIR}/README.md")

find_package(Slicer REQUIRED)
include(${Slicer_USE_FILE})

# The manual, which the panels open.
file(GLOB_RECURSE pages CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" docs/*.md docs/*.png)
slicerMacroBuildScriptedModule(NAME VoxelFlowManual RESOURCES ${pages})

add_subdirectory(Libs)
add_subdirectory(MaxFlowSeg)
add_subdirectory(SliceInterp)
add_subdirectory(PhaseFilter)

include(${Slicer_EXTENSION_GENERATE_CONFIG})
include(${Slicer_EXTENSION_CPACK})
