file(GLOB_RECURSE scripts CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" *.py)

slicerMacroBuildScriptedModule(
  NAME PhaseFilter
  SCRIPTS ${scripts}
  RESOURCES Resources/Icons/PhaseFilter.png
  WITH_GENERIC_TESTS
  )

if(BUILD_TESTING)
  slicer_add_python_unittest(SCRIPT PhaseFilter.py)
endif()
