add_subdirectory(base)
add_subdirectory(admission)
add_subdirectory(net)
