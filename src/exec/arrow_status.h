#pragma once

// Arrow reports failures as values. These turn them into Errors at the edge of our code.

#include <utility>

#include <arrow/result.h>

#include "base/error.h"

namespace floeline::exec {

/// Wraps an Error from one of our callbacks so that it passes through Arrow or Parquet, and check() rethrows it.
arrow::Status to_status(const Error& error);

[[noreturn]] void throw_status(const arrow::Status& status, ErrorKind kind);

/// Throws on failure. `kind` is for Arrow's own failures: Corrupt when reading a table's file, Input for a user's.
inline void check(const arrow::Status& status, ErrorKind kind = ErrorKind::Internal) {
  if (!status.ok()) [[unlikely]] {
    throw_status(status, kind);
  }
}

template <typename T>
T unwrap(arrow::Result<T> result, ErrorKind kind = ErrorKind::Internal) {
  check(result.status(), kind);
  return std::move(result).ValueUnsafe();
}

}  // namespace floeline::exec
