#include "measure/load/prompts.h"

#include <algorithm>

namespace oomless::measure {
namespace {

/// The size of a prefix block in Mooncake's traces.
constexpr std::uint64_t block_units = 512;

/// After a space, each is one token in every vocabulary of words. They are of one length, so that
/// they are equally long in a vocabulary of letters too.
constexpr std::string_view words =
    " that with this from they have were what when your said each time will many then"
    " them some make like into look more been call find long down come made part over"
    " work only year back give most very name good help line much mean same tell also"
    " form home read hand even land here must high such went kind need play page";
constexpr std::size_t word_size = 5;
static_assert(words.size() % word_size == 0);

void append_units(const TokenCalibration& calibration, std::uint64_t state, std::uint64_t count,
                  std::string& text) {
  for (std::uint64_t bits = 0, i = 0; i < count; ++i, bits >>= 8U) {
    if (i % 8 == 0) bits = next_random(state);
    const std::size_t pick = bits & 0xFFU;
    if (calibration.uses_letters) {
      text += static_cast<char>('a' + pick % 26);
    } else {
      text += words.substr(pick * word_size % words.size(), word_size);
    }
  }
}

}  // namespace

std::uint64_t next_random(std::uint64_t& state) {
  std::uint64_t bits = state += 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 30U) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27U) * 0x94d049bb133111eb;
  return bits ^ bits >> 31U;
}

std::uint64_t TokenCalibration::units_for(Tokens prompt) const {
  return std::max<std::uint64_t>(scaled(prompt - overhead, 1 / tokens_per_unit).value, 1);
}

Tokens TokenCalibration::length_of(Tokens prompt) const {
  return overhead + scaled(Tokens{units_for(prompt)}, tokens_per_unit);
}

void PromptGenerator::append(const TokenCalibration& calibration, const Request& request,
                             std::string& text) {
  std::uint64_t left = calibration.units_for(request.prompt);
  const auto add = [&](std::uint64_t state, std::uint64_t most) {
    append_units(calibration, next_random(state), std::min(left, most), text);
    left -= std::min(left, most);
  };
  text += ':';  // Templates trim a space at the start, which would change the first word's token.
  add(~seed_, scaled(shared_, 1 / calibration.tokens_per_unit).value);
  for (const std::uint64_t block : request.blocks)
    add(seed_ ^ (block + 1) << 20U,
        scaled(Tokens{block_units}, 1 / calibration.tokens_per_unit).value);
  add(next_random(next_), left);
}

}  // namespace oomless::measure
