#pragma once

#include "base/error.h"

namespace floeline::data {

/// Rethrows the exception being handled, which may be Parquet's, as an Error that names the file. `kind` is for
/// failures that the library itself found.
[[noreturn]] void rethrow_for_file(std::string_view path, ErrorKind kind);

}  // namespace floeline::data
