#include "platform/net/task.h"

#include <array>
#include <new>

namespace oomless::net::detail {
namespace {

constexpr std::size_t frame_step = 64;
constexpr std::size_t largest_kept_frame = 4096;

#ifdef __SANITIZE_ADDRESS__
constexpr std::size_t kept_of_each_size = 0;  // A frame used again would hide a use after its end.
#else
constexpr std::size_t kept_of_each_size = 128;
#endif

struct FreeList {
  std::size_t count = 0;
  std::array<void*, kept_of_each_size> frames{};
};

FreeList& free_list_for(std::size_t size) {
  static std::array<FreeList, largest_kept_frame / frame_step + 1> lists;
  return lists[(size + frame_step - 1) / frame_step];
}

}  // namespace

void* allocate_frame(std::size_t size) {
  if (size <= largest_kept_frame) {
    if (FreeList& list = free_list_for(size); list.count > 0) return list.frames[--list.count];
  }
  return ::operator new((size + frame_step - 1) / frame_step * frame_step);
}

void free_frame(void* frame, std::size_t size) {
  if (size <= largest_kept_frame) {
    if (FreeList& list = free_list_for(size); list.count != kept_of_each_size) {
      list.frames[list.count++] = frame;
      return;
    }
  }
  ::operator delete(frame);
}

}  // namespace oomless::net::detail
