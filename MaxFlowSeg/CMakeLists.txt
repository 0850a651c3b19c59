file(GLOB_RECURSE scripts CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" *.py)

slicerMacroBuildScriptedModule(
  NAME MaxFlowSeg
  SCRIPTS ${scripts}
  RESOURCES Resources/Icons/MaxFlowSeg.png Resources/Icons/SpinalCord.png
  WITH_GENERIC_TESTS
  )

if(BUILD_TESTING)
  slicer_add_python_unittest(SCRIPT MaxFlowSeg.py)
endif()
