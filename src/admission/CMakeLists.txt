oomless_folder(admission USES base SOURCES ledger.cpp scheduler.cpp)
