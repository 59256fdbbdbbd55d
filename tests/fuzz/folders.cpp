// The small files around a model: an index, a quantization's config, a manifest, a listing.

#include <filesystem>
#include <fstream>

#include "base/text.h"
#include "engine/ollama/store.h"
#include "fuzz/targets.h"
#include "model/checkpoint/built_in.h"
#include "model/hub/checkpoint_files.h"
#include "model/hub/gguf_choice.h"
#include "model/hub/local_files.h"

namespace oomless::fuzz {
namespace {

void put(const std::filesystem::path& path, std::string_view text) {
  std::filesystem::create_directories(path.parent_path());
  std::filesystem::remove(path);  // Writing over a file makes ext4 wait for the disk.
  std::ofstream(path) << text;
}

void try_beside_config(const std::string& name, std::string_view input) {
  const std::string folder = "./scratch/" + name;
  put(folder + "/config.json", model::find_built_in("llama-3.1-8b")->config());
  put(folder + "/" + name, input);
  if (const auto checkpoint = hub::read_checkpoint({folder}, {}); !checkpoint)
    check_plain(checkpoint.error().message);
}

}  // namespace

void try_folder(std::string_view input) {
  try_beside_config("model.safetensors.index.json", input);
  try_beside_config("hf_quant_config.json", input);

  put("scratch/manifests/registry.ollama.ai/library/tiny/latest", input);
  put("scratch/blobs/sha256-1", input);
  const hub::LocalFiles disk(Environment{{"OLLAMA_MODELS", "scratch"}});
  if (const auto stored = engine::ollama::store().find(disk, "tiny"); !stored)
    check_plain(stored.error().message);

  std::vector<hub::ListedFile> files;
  for (const std::string_view path : split(input, '\n'))
    files.push_back({std::string(path), Bytes{path.size()}});
  const Result<std::string> chosen = hub::choose_model(files, files.back().path);
  if (!chosen) return check_plain(chosen.error().message);
  std::ignore = hub::choose_projector(files, *chosen);
}

}  // namespace oomless::fuzz
