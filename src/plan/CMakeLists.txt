oomless_folder(plan
  USES engine
  SOURCES choices.cpp gpus.cpp plan.cpp saved_state.cpp suggestions.cpp verdict.cpp)
