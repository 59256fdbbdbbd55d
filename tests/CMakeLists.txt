find_package(GTest REQUIRED)

add_library(fake_nvml MODULE platform/fake_nvml.cpp)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *_test.cpp)
add_executable(unit_tests ${sources} admission/replay.cpp)
target_include_directories(unit_tests PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(unit_tests PRIVATE FAKE_NVML="$<TARGET_FILE:fake_nvml>")
target_compile_options(unit_tests PRIVATE -O0)  # They take longer to optimize than to run.
target_link_libraries(unit_tests PRIVATE oomless_gateway GTest::gtest_main)
add_dependencies(unit_tests fake_nvml)
add_test(NAME unit COMMAND unit_tests)
