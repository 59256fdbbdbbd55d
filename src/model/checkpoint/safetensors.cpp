#include <algorithm>
#include <mutex>

#include "base/input.h"
#include "base/quantity.h"
#include "base/text.h"
#include "model/checkpoint/checkpoint.h"
#include "model/checkpoint/config_view.h"
#include "model/gguf/header_reader.h"

namespace oomless::model {

Result<std::vector<StoredTensor>> read_safetensors(ByteSource& source) {
  // Shards are read side by side, but only one unusually long header is in memory at a time.
  static std::mutex long_header;
  std::unique_lock lock(long_header, std::defer_lock);
  HeaderReader reader(source, max_safetensors_header);
  const auto size = TRY(reader.number<std::uint64_t>());
  if (size > max_safetensors_header.value) {
    std::string start(std::min<std::uint64_t>(source.size(), telling_start), '\0');
    TRY(source.read(0, start));
    TRY(refuse_stand_in(start));
    return fail("this is not a safetensors file: its header claims {}", format_size(Bytes{size}));
  }
  if (size > mebibytes(2).value) lock.lock();
  const nlohmann::json header = TRY(at("its header", parse_object(TRY(reader.take(size)))));
  const std::uint64_t data = source.size() - reader.position();

  std::vector<StoredTensor> tensors;
  for (const auto& [name, entry] : header.items()) {
    if (name == "__metadata__") continue;
    Result<> status;
    const ConfigView view(entry, status);
    const nlohmann::json& offsets = view.any({"data_offsets"});
    const bool has_extent = offsets.is_array() && offsets.size() == 2 &&
                            offsets[0].is_number_unsigned() && offsets[1].is_number_unsigned() &&
                            offsets[0] <= offsets[1];
    if (!has_extent) return fail("tensor {} has no extent", in_quotes(name));
    if (offsets[1].get<std::uint64_t>() > data) {
      return fail("the file is cut short: tensor {} ends beyond it", in_quotes(name));
    }
    const Bytes bytes{offsets[1].get<std::uint64_t>() - offsets[0].get<std::uint64_t>()};
    const std::string type = view.text({"dtype"});
    const bool is_float = is_one_of(type, {"F16", "BF16", "F32"}) && !contains(name, "scale");
    tensors.push_back({name, is_float ? bytes.value / (type == "F32" ? 4 : 2) : 0, bytes,
                       view.any({"shape"}).size() > 1, is_float});
  }
  return tensors;
}

}  // namespace oomless::model
