oomless_folder(report USES base SOURCES terminal.cpp)
