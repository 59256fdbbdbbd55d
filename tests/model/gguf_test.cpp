#include <cstring>
#include <map>

#include "model/gguf/gguf_model.h"
#include "support.h"

namespace oomless::model {
namespace {

template <class Number>
std::string bytes_of(Number number) {
  std::string bytes(sizeof number, '\0');
  std::memcpy(bytes.data(), &number, sizeof number);
  return bytes;
}
std::string u32(std::uint32_t number) { return bytes_of(number); }
std::string u64(std::uint64_t number) { return bytes_of(number); }
std::string text(const std::string& value) { return u64(value.size()) + value; }

struct Writer {
  std::uint32_t version = 3;
  std::map<std::string, std::string> keys;
  std::vector<std::string> tensors;

  void set(const std::string& key, std::uint32_t value) { keys[key] = u32(4) + u32(value); }
  void add_tensor(const std::string& name, std::uint64_t row, std::uint64_t rows,
                  std::uint32_t type) {
    tensors.push_back(text(name) + u32(2) + u64(row) + u64(rows) + u32(type) + u64(0));
  }

  [[nodiscard]] std::string header() const {
    std::string bytes = "GGUF" + u32(version) + u64(tensors.size()) + u64(keys.size());
    for (const auto& [key, value] : keys) bytes += text(key) + value;
    for (const std::string& tensor : tensors) bytes += tensor;
    return bytes;
  }
};

Writer small_model() {
  Writer writer;
  writer.keys["general.architecture"] = u32(8) + text("llama");
  writer.keys["tokenizer.ggml.tokens"] = u32(9) + u32(8) + u64(2) + text("a") + text("bc");
  writer.keys["llama.attention.head_count_kv"] = u32(9) + u32(5) + u64(2) + u32(2) + u32(0);
  writer.set("llama.block_count", 2);
  writer.set("llama.context_length", 512);
  writer.set("llama.embedding_length", 256);
  writer.set("llama.attention.head_count", 4);
  writer.add_tensor("blk.1.ffn_down.weight", 512, 256, 12);
  return writer;
}

/// A header with `data` bytes after it, which must never be needed.
class Memory final : public ByteSource {
 public:
  Memory(std::string header, std::uint64_t data) : header_(std::move(header)), data_(data) {}

  [[nodiscard]] std::uint64_t size() const override { return header_.size() + data_; }
  Result<> read(std::uint64_t offset, std::span<char> out) override {
    EXPECT_LE(offset + out.size(), size());
    std::memset(out.data(), 0, out.size());
    if (offset < header_.size()) header_.copy(out.data(), out.size(), offset);
    return {};
  }

 private:
  std::string header_;
  std::uint64_t data_;
};

using Files = std::map<std::string, std::string>;

Result<Gguf> read_set(const Files& files, const std::string& name, std::uint64_t data = 100'000) {
  return read_gguf(name, [&](const std::string& one) -> Result<std::unique_ptr<ByteSource>> {
    if (!files.contains(one)) return fail("no such file");
    return std::make_unique<Memory>(files.at(one), data);
  });
}

Result<Gguf> read(const std::string& header, std::uint64_t data = 100'000) {
  return read_set({{"m.gguf", header}}, "m.gguf", data);
}

TEST(Gguf, VersionsTwoAndThreeGiveOneSpecPerLayer) {
  for (const std::uint32_t version : {2U, 3U}) {
    Writer writer = small_model();
    writer.version = version;
    const Spec spec = describe(read(writer.header()).value()).value().spec;
    ASSERT_EQ(spec.layers.size(), 2U);
    EXPECT_EQ(spec.vocabulary, 2U);
    EXPECT_EQ(spec.layers[0].attention.value().key_width(), 128U);
    EXPECT_FALSE(spec.layers[1].attention);
    EXPECT_EQ(spec.layers[1].dense.value().width, 512U);
  }
}

TEST(Gguf, TensorsAreSizedByTheirBlocks) {
  const std::map<std::uint32_t, std::uint64_t> bytes_of_256_values{
      {0, 1024}, {8, 272}, {12, 144}, {19, 50}, {30, 512}, {39, 136}, {40, 144}, {41, 36}};
  for (const auto& [type, size] : bytes_of_256_values) {
    Writer writer;
    writer.add_tensor("t", 256, 3, type);
    EXPECT_EQ(read(writer.header()).value().tensor_size(), Bytes{3 * size}) << type;
  }
}

TEST(Gguf, WhatIsNotKnownIsNamedAndIsNoError) {
  Writer writer = small_model();
  writer.keys["general.architecture"] = u32(8) + text("novel");
  writer.add_tensor("odd", 256, 1, 99);
  const auto unmodelled = describe(read(writer.header()).value()).value().spec.unmodelled;
  ASSERT_EQ(unmodelled.size(), 2U);
  EXPECT_TRUE(contains(unmodelled[0], "novel") && contains(unmodelled[1], "odd"));
}

TEST(Gguf, TheUsualAccidentsAreNamed) {
  EXPECT_TRUE(fails_with(read("", 0), "m.gguf: the file is empty"));
  EXPECT_TRUE(fails_with(read("version https://git-lfs.github.com/spec/v1"), "git lfs pull"));
  EXPECT_TRUE(fails_with(read("\n<!DOCTYPE html>"), "web page"));
  EXPECT_TRUE(fails_with(read("GGUF" + u32(1)), "version 1"));
  EXPECT_TRUE(fails_with(read("GGUF" + u32(3U << 24U)), "big-endian"));
  EXPECT_TRUE(fails_with(read(small_model().header(), 1000), "cut short"));
}

TEST(Gguf, NoCountOrLengthIsTrusted) {
  constexpr std::uint64_t huge = std::uint64_t{1} << 62U;
  EXPECT_TRUE(fails_with(read("GGUF" + u32(3) + u64(huge) + u64(0)), "limits"));
  for (const std::string& value :
       {u32(8) + u64(huge), u32(9) + u32(10) + u64(huge), u32(9) + u32(8) + u64(huge),
        u32(9) + u32(9) + u64(1), u32(77)}) {
    Writer writer;
    writer.keys["k"] = value;
    EXPECT_TRUE(fails_with(read(writer.header()), "key 'k'"));
  }
  Writer writer = small_model();
  writer.add_tensor("wraps", std::uint64_t{1} << 31U, std::uint64_t{1} << 31U, 0);
  EXPECT_TRUE(fails_with(read(writer.header()), "cut short"));
  writer = small_model();
  writer.set("llama.block_count", 4'000'000'000);
  EXPECT_TRUE(fails_with(describe(read(writer.header()).value()), "llama.block_count"));
}

TEST(Gguf, ADamagedHeaderIsReadOrRefusedByName) {
  const std::string header = small_model().header();
  for (std::size_t size = 0; size < header.size(); ++size) {
    EXPECT_TRUE(fails_with(read(header.substr(0, size), 0), "m.gguf: "));
  }
  Random rng(1);
  for (int round = 0; round < 3000; ++round) {
    Result<Gguf> gguf = read(rng.damage(header));
    if (!gguf) {
      EXPECT_TRUE(fails_with(gguf, "m.gguf: "));
    } else if (const Result<GgufModel> model = describe(std::move(*gguf))) {
      EXPECT_LE(model->spec.layers.size(), max_layers);
    }
  }
}

TEST(Gguf, ASplitSetIsOneModel) {
  Writer first = small_model();
  Writer second;
  first.set("split.count", 2);
  first.set("split.tensors.count", 2);
  second.set("split.count", 2);
  second.set("split.no", 1);
  second.add_tensor("output.weight", 256, 2, 0);
  const std::string one = "m-00001-of-00002.gguf";
  const std::string two = "m-00002-of-00002.gguf";
  const Files files{{one, first.header()}, {two, second.header()}, {"m.gguf", first.header()}};
  EXPECT_EQ(read_set(files, one).value().tensors.size(), 2U);
  EXPECT_TRUE(fails_with(read_set(files, two), "give " + one));
  EXPECT_TRUE(fails_with(read_set(files, "m.gguf"), "-00001-of-00002.gguf"));
  EXPECT_TRUE(fails_with(read_set({{one, first.header()}}, one), two + " (part 2 of 2)"));
}

}  // namespace
}  // namespace oomless::model
