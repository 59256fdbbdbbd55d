oomless_folder(plan
  USES engine
  SOURCES gpus.cpp plan.cpp saved_state.cpp suggestions.cpp verdict.cpp)
