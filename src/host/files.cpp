#include "host/files.h"

#include <array>
#include <cerrno>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/quantity.h"
#include "base/text.h"

namespace oomless::host {
namespace {

class File final : public ByteSource {
 public:
  explicit File(const std::string& path, int flags)
      : descriptor_(open(path.c_str(), O_RDONLY | O_CLOEXEC | flags)) {}
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File() override {
    if (descriptor_ >= 0) close(descriptor_);
  }

  Result<> examine() {
    if (descriptor_ < 0 || fstat(descriptor_, &status_) != 0) {
      return fail("{}", system_message(errno));
    }
    if (S_ISDIR(status_.st_mode)) return fail("it is a folder, and a file is needed");
    return {};
  }

  [[nodiscard]] bool is_regular() const { return S_ISREG(status_.st_mode); }
  [[nodiscard]] int descriptor() const { return descriptor_; }

  [[nodiscard]] std::uint64_t size() const override {
    return static_cast<std::uint64_t>(status_.st_size);
  }

  Result<> read(std::uint64_t offset, std::span<char> out) override {
    while (!out.empty()) {
      const ssize_t count = pread(descriptor_, out.data(), out.size(), static_cast<off_t>(offset));
      if (count < 0 && errno == EINTR) continue;
      if (count < 0) return fail("{}", system_message(errno));
      if (count == 0) return fail("it became shorter while it was being read");
      out = out.subspan(static_cast<std::size_t>(count));
      offset += static_cast<std::uint64_t>(count);
    }
    return {};
  }

 private:
  int descriptor_;
  struct stat status_ {};
};

Result<std::string> read_to_end(const std::string& path, Bytes limit) {
  File file(path, 0);
  TRY(file.examine());
  std::string text;
  std::array<char, 4096> buffer{};
  while (text.size() <= limit.value) {
    const ssize_t count = read(file.descriptor(), buffer.data(), buffer.size());
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return fail("{}", system_message(errno));
    if (count == 0) return text;
    text.append(buffer.data(), static_cast<std::size_t>(count));
  }
  return fail("it is larger than the limit of {}", format_size(limit));
}

}  // namespace

Result<std::unique_ptr<ByteSource>> open_file(const std::string& path) {
  auto file = std::make_unique<File>(path, O_NONBLOCK);  // Opening a pipe must not wait.
  TRY(file->examine());
  if (!file->is_regular()) return fail("it is not a regular file");
  return file;
}

Result<std::string> read_file(const std::string& path, Bytes limit) {
  return at(printable(path), read_to_end(path, limit));
}

}  // namespace oomless::host
