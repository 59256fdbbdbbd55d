#include "engine/ollama/store.h"

#include "memory_files.h"
#include "support.h"

namespace oomless::engine::ollama {
namespace {

void pull(MemoryFiles& files, const std::string& root, const std::string& manifest,
          std::size_t size) {
  files.texts[fmt::format("{}/manifests/registry.ollama.ai/{}", root, manifest)] = fmt::format(
      R"({{"layers":[{{"mediaType":"application/vnd.ollama.image.model","digest":"sha256:{}"}}]}})",
      size);
  files.texts[fmt::format("{}/blobs/sha256-{}", root, size)] = std::string(size, 'w');
}

TEST(OllamaStore, NamesAreSpelledAsOllamaListDoesTheLargestFirst) {
  MemoryFiles files;
  files.variables = {{"OLLAMA_MODELS", "/s"}};
  pull(files, "/s", "library/small/latest", 10);
  pull(files, "/s", "team/large/q8", 20);
  EXPECT_EQ(store().names(files), (std::vector<std::string>{"team/large:q8", "small:latest"}));
  EXPECT_EQ(store().find(files, "SMALL").value().weights.name, "/s/blobs/sha256-10");
  EXPECT_TRUE(
      fails_with(store().find(files, "team/large"), "which has team/large:q8, small:latest"));
}

TEST(OllamaStore, TheServicesStoreCountsOnlyWhereTheUsersIsEmpty) {
  MemoryFiles files;
  files.variables = {{"HOME", "/h"}};
  pull(files, "/usr/share/ollama/.ollama/models", "library/shared/latest", 1);
  EXPECT_EQ(store().names(files), std::vector<std::string>{"shared:latest"});
  pull(files, "/h/.ollama/models", "library/own/latest", 2);
  EXPECT_EQ(store().names(files), std::vector<std::string>{"own:latest"});
}

TEST(OllamaStore, AHubNameThatWasNotPulledIsLookedForOnTheHub) {
  const model::Location weights =
      store().find(MemoryFiles(), "hf.co/owner/repo:Q8_0").value().weights;
  EXPECT_EQ(weights, (model::Location{model::Location::Kind::hub, "owner/repo:Q8_0"}));
}

}  // namespace

}  // namespace oomless::engine::ollama
