oomless_folder(engine
  USES base
  LIBRARIES nlohmann_json::nlohmann_json simdjson::simdjson
  SOURCES command.cpp
          llama_cpp/arguments.cpp llama_cpp/flags.cpp llama_cpp/serving.cpp llama_cpp/settings.cpp
          openai/assembler.cpp openai/events.cpp openai/json_text.cpp openai/request.cpp)
