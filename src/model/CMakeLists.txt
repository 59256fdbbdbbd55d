oomless_folder(model
  USES base
  SOURCES architectures.cpp gguf.cpp gguf_model.cpp header_reader.cpp tensor_index.cpp
          tensor_type.cpp)
