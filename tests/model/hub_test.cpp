#include <filesystem>
#include <fstream>

#include "model/checkpoint/built_in.h"
#include "model/hub/gguf_choice.h"
#include "model/hub/library.h"
#include "support.h"

namespace oomless::hub {
namespace {

std::vector<ListedFile> listing(std::initializer_list<const char*> paths) {
  std::vector<ListedFile> files;
  for (const char* path : paths) files.push_back({path, Bytes{100}});
  return files;
}

TEST(GgufChoice, WithoutATagQ4KMComesFirstAndThenQ8) {
  EXPECT_EQ(choose_model(listing({"m-F16.gguf", "m-Q8_0.gguf", "m-Q4_K_M.gguf"}), ""),
            "m-Q4_K_M.gguf");
  EXPECT_EQ(choose_model(listing({"m-F16.gguf", "m-Q8_0.gguf"}), ""), "m-Q8_0.gguf");
  EXPECT_EQ(choose_model(listing({"mmproj-Q8_0.gguf", "m-F16.gguf"}), ""), "m-F16.gguf");
}

TEST(GgufChoice, ATagMatchesWholeAndAMissListsTheOthers) {
  const std::vector<ListedFile> files = listing({"m-Q4_K_M.gguf", "m-Q4_K.gguf"});
  EXPECT_EQ(choose_model(files, "q4_k"), "m-Q4_K.gguf");
  EXPECT_TRUE(fails_with(choose_model(files, "Q5_0"), "it has Q4_K_M, Q4_K"));
  EXPECT_TRUE(fails_with(choose_model(listing({"README.md"}), ""), "no GGUF model"));
}

TEST(GgufChoice, ASplitSetIsOneModelWithTheSizeOfAllParts) {
  const std::vector<ListedFile> models =
      models_among(listing({"m-00002-of-00002.gguf", "m-00001-of-00002.gguf"}));
  ASSERT_EQ(models.size(), 1U);
  EXPECT_EQ(models[0].path, "m-00001-of-00002.gguf");
  EXPECT_EQ(models[0].size, Bytes{200});
}

TEST(GgufChoice, TheProjectorIsTheNearestInTheTreeAndThenInBits) {
  const std::vector<ListedFile> files =
      listing({"mmproj-F16.gguf", "mmproj-Q8_0.gguf", "a/mmproj-F32.gguf"});
  EXPECT_EQ(choose_projector(files, "m-Q4_0.gguf"), "mmproj-Q8_0.gguf");
  EXPECT_EQ(choose_projector(files, "a/m-Q4_0.gguf"), "a/mmproj-F32.gguf");
}

/// A Hub cache that holds one repository, with the Hub itself switched off.
class HubCache : public testing::Test {
 protected:
  HubCache() {
    require(mkdtemp(root_.data()) != nullptr, "a scratch folder can be made");
    put("refs/main", "abc\n");
    put("snapshots/abc/config.json", model::find_built_in("llama-3.1-8b")->config());
  }
  ~HubCache() override { std::filesystem::remove_all(root_); }

  void put(const std::string& name, std::string_view text) const {
    const std::filesystem::path path = root_ + "/models--owner--model/" + name;
    create_directories(path.parent_path());
    std::ofstream(path) << text;
  }
  Environment variables() const { return {{"HF_HUB_CACHE", root_}, {"HF_HUB_OFFLINE", "1"}}; }

 private:
  std::string root_ = testing::TempDir() + "hub-XXXXXX";
};

TEST_F(HubCache, ACachedRepositoryIsPlannedOffline) {
  Library library(variables());
  EXPECT_EQ(library.checkpoint({"owner/model"}).value()->spec.layers.size(), 32U);
}

TEST_F(HubCache, AMissSaysThatOfflineModeIsOn) {
  EXPECT_TRUE(fails_with(HuggingFace(variables()).list("owner/other"), "offline mode is on"));
  EXPECT_TRUE(fails_with(HuggingFace(variables(), "v2").list("owner/model"), "offline mode is on"));
}

TEST_F(HubCache, ANameCannotLeaveTheCache) {
  EXPECT_TRUE(fails_with(HuggingFace(variables()).list("../model"), "OWNER/NAME"));
  EXPECT_FALSE(HuggingFace(variables()).open("owner/model", "../../refs/main"));
}

TEST_F(HubCache, AModelIsReadOnce) {
  Library library(variables());
  const model::Checkpoint* const first = library.checkpoint({"owner/model"}).value();
  put("snapshots/abc/config.json", "damaged");
  EXPECT_EQ(library.checkpoint({"owner/model"}), first);
}

}  // namespace

}  // namespace oomless::hub
