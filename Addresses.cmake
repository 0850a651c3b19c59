# Writes the repository's address from the catalogue entry into CMakeLists.txt: cmake -P Addresses.cmake
cmake_minimum_required(VERSION 3.20.6...3.28.0 FATAL_ERROR)

file(READ "${CMAKE_CURRENT_LIST_DIR}/VoxelFlow.json" entry)
string(JSON repository GET "${entry}" scm_url)
string(JSON revision GET "${entry}" scm_revision)
string(REGEX REPLACE "\\.git$" "" repository "${repository}")

set(HOMEPAGE "${repository}")
set(ICONURL "${repository}/raw/${revision}/Resources/VoxelFlow.png")
set(SCREENSHOTURLS "${repository}/raw/${revision}/Resources/Screenshots/max-flow.png")

file(READ "${CMAKE_CURRENT_LIST_DIR}/CMakeLists.txt" text)
foreach(key HOMEPAGE ICONURL SCREENSHOTURLS)
  string(REGEX REPLACE "EXTENSION_${key} \"[^\"]*\"" "EXTENSION_${key} \"${${key}}\"" text "${text}")
endforeach()
file(WRITE "${CMAKE_CURRENT_LIST_DIR}/CMakeLists.txt" "${text}")
