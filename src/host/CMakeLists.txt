oomless_folder(host USES base SOURCES child_process.cpp files.cpp memory.cpp)
