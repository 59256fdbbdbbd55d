#include "fuzz/fake_library.h"

#include <algorithm>

#include "model/checkpoint/built_in.h"
#include "platform/host/files.h"

namespace oomless::fuzz {

Result<> HollowFile::read(std::uint64_t offset, std::span<char> out) {
  require(offset <= size() && out.size() <= size() - offset, "a read stays within the file");
  std::ranges::fill(out, '\0');
  if (offset < start_.size()) start_.copy(out.data(), out.size(), offset);
  return {};
}

FakeLibrary::FakeLibrary() {
  // seeds.py writes the file.
  static const model::GgufModel tiny =
      model::describe(model::read_gguf("tiny.gguf", host::open_file).value()).value();
  static const model::Checkpoint small =
      model::describe_config(model::find_built_in("llama-3.1-8b")->config(), "").value();
  gguf = &tiny;
  folder = &small;
}

engine::Machine some_machine(std::size_t choice) {
  return {.gpus = std::vector(choice % 3, engine::Gpu{"RTX 4090", gibibytes(24)}),
          .host = gibibytes(64)};
}

}  // namespace oomless::fuzz
