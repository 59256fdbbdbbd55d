#include <array>

#include "launch/source.h"

// The forms that `plan -f` reads, each by the namespace that defines its `source()`. They are
// asked in this order, and the last takes any file.
#define OOMLESS_FORMS(FORM) FORM(kube)

namespace oomless::launch {

#define OOMLESS_DECLARE_SOURCE(form) \
  namespace form {                   \
  const LaunchSource& source();      \
  }
OOMLESS_FORMS(OOMLESS_DECLARE_SOURCE)

Result<std::vector<Launch>> read_launches(const Input& input) {
#define OOMLESS_SOURCE_ADDRESS(form) &form::source(),
  for (const LaunchSource* source : std::array{OOMLESS_FORMS(OOMLESS_SOURCE_ADDRESS)}) {
    if (source->recognises(input)) return source->read(input);
  }
  return fail("it is in no form that oomless reads");
}

}  // namespace oomless::launch
