oomless_folder(hub
  USES engine host net
  SOURCES checkpoint_files.cpp gguf_choice.cpp hugging_face.cpp library.cpp ollama_store.cpp remote_file.cpp)
