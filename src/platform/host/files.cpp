#include "platform/host/files.h"

#include <algorithm>
#include <cerrno>
#include <filesystem>

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/encoding.h"
#include "base/input.h"
#include "base/quantity.h"
#include "base/text.h"
#include "platform/host/descriptor.h"

namespace oomless::host {
namespace {

class File final : public ByteSource {
 public:
  explicit File(const std::string& path, int flags)
      : descriptor_(open(path.c_str(), O_RDONLY | O_CLOEXEC | flags)) {}
  explicit File(int borrowed) : descriptor_(fcntl(borrowed, F_DUPFD_CLOEXEC, 0)) {}

  Result<> examine() {
    if (!descriptor_ || fstat(descriptor(), &status_) != 0) {
      return fail("{}", system_message(errno));
    }
    if (S_ISDIR(status_.st_mode)) return fail("it is a folder, and a file is needed");
    return {};
  }

  [[nodiscard]] bool is_regular() const { return S_ISREG(status_.st_mode); }
  [[nodiscard]] int descriptor() const { return descriptor_.number(); }

  [[nodiscard]] std::uint64_t size() const override {
    return static_cast<std::uint64_t>(status_.st_size);
  }

  Result<> read(std::uint64_t offset, std::span<char> out) override {
    while (!out.empty()) {
      const ssize_t count = pread(descriptor(), out.data(), out.size(), static_cast<off_t>(offset));
      if (count < 0 && errno == EINTR) continue;
      if (count < 0) return fail("{}", system_message(errno));
      if (count == 0) return fail("it became shorter while it was being read");
      out = out.subspan(static_cast<std::size_t>(count));
      offset += static_cast<std::uint64_t>(count);
    }
    return {};
  }

 private:
  Descriptor descriptor_;
  struct stat status_ {};
};

Result<> read_in_pieces(File& file, std::size_t piece, const Take& take) {
  TRY(file.examine());
  const auto buffer = std::make_unique_for_overwrite<char[]>(piece);  // NOLINT(*-c-arrays)
  while (true) {
    const ssize_t count = read(file.descriptor(), buffer.get(), piece);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return fail("{}", system_message(errno));
    if (count == 0) return {};
    TRY(take({buffer.get(), static_cast<std::size_t>(count)}));
  }
}

Result<std::string> read_to_end(File file, Bytes limit) {
  std::string text;
  TRY(read_in_pieces(file, 4096, [&](std::string_view piece) -> Result<> {
    if (text.append(piece).size() <= limit.value) return {};
    return fail("it is larger than the limit of {}", format_size(limit));
  }));
  text = as_utf8(std::move(text));
  TRY(refuse_stand_in(text));
  return text;
}

}  // namespace

Result<std::unique_ptr<ByteSource>> open_file(const std::string& path) {
  auto file = std::make_unique<File>(path, O_NONBLOCK);  // Opening a pipe must not wait.
  TRY(file->examine());
  if (!file->is_regular()) return fail("it is not a regular file");
  return file;
}

Result<std::string> read_text(const std::string& path, Bytes limit) {
  return at(printable(path), read_to_end(File(path, 0), limit));
}

Result<std::string> read_standard_input(Bytes limit) {
  return at("standard input", read_to_end(File(STDIN_FILENO), limit));
}

Result<std::vector<KeyLine>> read_keys(const std::string& path) {
  std::string text = TRY(read_text(path));
  std::ranges::replace(text, '\r', '\n');
  std::vector<KeyLine> keys;
  for (const std::string_view untrimmed : split(text, '\n')) {
    const std::string_view line = trim(untrimmed);
    if (line.empty() || line.starts_with('#')) continue;
    const std::string_view key = trim(line.substr(0, std::min(line.find(" #"), line.find("\t#"))));
    if (printable(key) != key) return fail("{}: it is not UTF-8 text", printable(path));
    keys.push_back({std::string(key), std::string(printable(line) == line ? line : key)});
  }
  if (keys.empty()) return fail("{}: it holds no key", printable(path));
  return keys;
}

Result<> read_stream(const std::string& path, const Take& take) {
  File file = path == "-" ? File(STDIN_FILENO) : File(path, 0);
  return read_in_pieces(file, std::size_t{1} << 17U, take);
}

Result<> write_all(int descriptor, std::string_view text) {
  while (!text.empty()) {
    const ssize_t count = write(descriptor, text.data(), text.size());
    if (pollfd wait{descriptor, POLLOUT, 0}; count < 0 && errno == EAGAIN) {
      poll(&wait, 1, -1);
    } else if (count < 0 && errno != EINTR) {
      return fail("{}", system_message(errno));
    }
    text.remove_prefix(static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
  }
  return {};
}

Result<> replace_file(const std::string& path, std::string_view text, const std::string& kept_as) {
  const std::string draft = path + ".partial";
  const auto checked = [](bool holds) {
    return holds ? Result<>() : fail("{}", system_message(errno));
  };
  const Descriptor file(open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644));
  Result<> done = checked(static_cast<bool>(file));
  if (done) done = write_all(file.number(), text);
  if (done) done = checked(fsync(file.number()) == 0);
  if (done && !kept_as.empty() && access(path.c_str(), F_OK) == 0) {
    unlink(kept_as.c_str());
    // A link leaves no moment without a file at `path`, but not every file system has them.
    done = checked(link(path.c_str(), kept_as.c_str()) == 0 ||
                   rename(path.c_str(), kept_as.c_str()) == 0);
  }
  if (done) done = checked(rename(draft.c_str(), path.c_str()) == 0);
  if (!done) unlink(draft.c_str());
  return at(printable(path), done);
}

std::vector<std::pair<std::string, Bytes>> list_files(const std::string& folder, int depth) {
  namespace fs = std::filesystem;
  std::vector<std::pair<std::string, Bytes>> files;
  std::error_code error;
  fs::recursive_directory_iterator entry(folder, fs::directory_options::skip_permission_denied,
                                         error);
  for (; !error && entry != fs::end(entry); entry.increment(error)) {
    if (entry.depth() >= depth) entry.disable_recursion_pending();
    std::error_code not_a_file;
    const std::uintmax_t size = entry->file_size(not_a_file);
    if (!not_a_file)
      files.emplace_back(entry->path().lexically_relative(folder).string(), Bytes{size});
  }
  std::ranges::sort(files);
  return files;
}

}  // namespace oomless::host
