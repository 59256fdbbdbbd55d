# oomless_folder(NAME USES folder... LIBRARIES target... SOURCES file...)
#
# One static library for the folder src/NAME. USES lists the folders that it links with;
# scripts/check_arrows.py says which those may be.
function(oomless_folder name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "USES;LIBRARIES;SOURCES")
  add_library(oomless_${name} STATIC ${arg_SOURCES})
  list(TRANSFORM arg_USES PREPEND oomless_)
  target_include_directories(oomless_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(oomless_${name} PUBLIC ${arg_USES} PRIVATE ${arg_LIBRARIES})
endfunction()
