oomless_folder(kube
  USES base
  LIBRARIES nlohmann_json::nlohmann_json yaml-cpp
  SOURCES container.cpp launch.cpp node.cpp patch.cpp quantity.cpp shell.cpp variables.cpp
    workload.cpp)
