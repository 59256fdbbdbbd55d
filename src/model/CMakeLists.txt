oomless_folder(model
  USES base
  LIBRARIES nlohmann_json::nlohmann_json PkgConfig::re2
  SOURCES
    architectures.cpp
    built_in.cpp
    checkpoint.cpp
    config.cpp
    config_layers.cpp
    config_tensors.cpp
    config_view.cpp
    families.cpp
    gguf.cpp
    gguf_model.cpp
    header_reader.cpp
    quantization.cpp
    safetensors.cpp
    tensor_index.cpp
    tensor_type.cpp)
