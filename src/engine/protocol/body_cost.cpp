#include "engine/protocol/body_cost.h"

#include "base/text.h"

namespace oomless::engine {

bool Body::is_batch() const { return contains(path, "embed") || contains(path, "rerank"); }

BodyCost assumed_body_cost(const Body& body, std::size_t media_bytes) {
  // What ordinary text and base64 take in the one engine that was measured.
  constexpr Bytes each_byte{64};
  constexpr Bytes each_media_byte{8};
  const std::size_t media = body.is_form ? body.text.size() : media_bytes;
  return {each_byte * (body.text.size() - media) + each_media_byte * media, "size"};
}

Bytes assumed_body_allowance(Tokens pool) { return gibibytes(1) + Bytes{512} * pool.value; }

}  // namespace oomless::engine
