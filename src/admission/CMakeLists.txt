oomless_folder(admission
  USES base
  SOURCES fairness.cpp forecast.cpp ledger.cpp pace.cpp scheduler.cpp ticket.cpp)
