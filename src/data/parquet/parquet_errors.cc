#include "data/parquet/parquet_errors.h"

#include <parquet/exception.h>

#include "base/text.h"
#include "exec/arrow_status.h"

namespace floeline::data {
namespace {

constexpr std::size_t kMaxMessageLength = 400;
constexpr std::size_t kMaxPathLength = 4096;

[[noreturn]] void rethrow_as_error(ErrorKind kind) {
  try {
    throw;
  } catch (const Error&) {
    throw;
  } catch (const std::bad_alloc&) {
    throw current_error();
  } catch (const parquet::ParquetStatusException& error) {
    exec::throw_status(error.status(), kind);
  } catch (const std::exception& error) {
    throw Error(kind, "{}", printable(error.what(), kMaxMessageLength));
  }
}

}  // namespace

void rethrow_for_file(std::string_view path, ErrorKind kind) {
  try {
    rethrow_as_error(kind);
  } catch (...) {
    Error error = current_error();
    if (error.kind() == ErrorKind::Corrupt && error.hint().empty()) {
      error = error.with_hint("Restore the file, or roll the table back to a snapshot without it.");
    }
    // An error from storage names the file already.
    throw error.naming(path, printable(path, kMaxPathLength));
  }
}

}  // namespace floeline::data
