# Not a module: the macro installs the shared packages beside the modules, where Python finds them.
file(GLOB_RECURSE scripts CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" voxelflow/*.py VoxelFlowSlicer/*.py)
file(GLOB_RECURSE resources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" voxelflow/*.json voxelflow/*.npz voxelflow/*.typed)

slicerMacroBuildScriptedModule(NAME VoxelFlowLibs SCRIPTS ${scripts} RESOURCES ${resources})
