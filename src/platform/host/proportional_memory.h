#pragma once

#include <future>
#include <string>
#include <vector>

#include "platform/host/memory.h"

namespace oomless::host {

/// Counts a page once however many of a tree's processes map it: their PSS, and never less than the
/// largest of them has resident, since PSS also shrinks by what strangers map.
///
/// The kernel walks every page table to tell PSS, so that is read on another thread, for at most a
/// twentieth of the time. In between, only the resident sizes are new.
class ProportionalMemory {
 public:
  /// When a tree's processes change, `correct` waits up to `patience` for the new figures.
  explicit ProportionalMemory(Duration patience = {}, std::string root = "")
      : patience_(patience), root_(std::move(root)) {}

  /// `tree` is a sum of resident sizes. It stays so where PSS is not known.
  [[nodiscard]] ProcessMemory correct(ProcessMemory tree);

 private:
  struct Reading {
    ProcessMemory excess;  ///< Of the sum, for these `pids`.
    Instant good_until;
  };

  static Reading read(std::vector<int> pids, const std::string& root);

  Duration patience_;
  std::string root_;
  Reading last_;
  std::future<Reading> next_;
};

}  // namespace oomless::host
