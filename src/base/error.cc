#include "base/error.h"

#include <algorithm>
#include <new>

#include "base/text.h"

namespace floeline {
namespace {

Error fault(std::string_view what) {
  return Error(ErrorKind::Internal, "{}", what).with_hint("This is a fault in Floeline. Please report it.");
}

}  // namespace

std::string_view to_string(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::Internal:
      return "internal";
    case ErrorKind::Usage:
      return "usage";
    case ErrorKind::Config:
      return "config";
    case ErrorKind::Input:
      return "input";
    case ErrorKind::NotFound:
      return "not_found";
    case ErrorKind::Corrupt:
      return "corrupt";
    case ErrorKind::Unsupported:
      return "unsupported";
    case ErrorKind::Audit:
      return "audit";
    case ErrorKind::Transient:
      return "transient";
    case ErrorKind::Interrupted:
      return "interrupted";
  }
  std::unreachable();
}

Error Error::at(std::string_view place) const {
  Error copy = *this;
  // Whatever happened to be running is not to blame for a request to stop.
  if (kind_ != ErrorKind::Interrupted) {
    copy.message_ = fmt::format("{}: {}", place, message_);
  }
  return copy;
}

Error Error::naming(std::string_view name, std::string_view place) const {
  return message_.contains(name) ? *this : at(place);
}

Error Error::with_cause(ErrorCause cause) const {
  Error copy = *this;
  copy.cause_ = cause;
  return copy;
}

Error current_error() {
  try {
    throw;
  } catch (const Error& error) {
    return error;
  } catch (const std::bad_alloc&) {
    return Error(ErrorKind::Transient, "Out of memory")
        .with_hint("Lower --memory-limit or --threads and run it again.");
  } catch (const std::exception& error) {
    return fault(error.what());
  } catch (...) {
    return fault("Unknown exception");
  }
}

bool note_failure(std::vector<Error>& failures, const std::function<void()>& action) try {
  action();
  return true;
} catch (const Error& error) {
  if (error.kind() != ErrorKind::Config && error.kind() != ErrorKind::Input && error.kind() != ErrorKind::Audit) {
    throw;
  }
  // Targets that share a source share its faults.
  if (!std::ranges::contains(failures, error.message(), &Error::message)) {
    failures.push_back(error);
  }
  return false;
}

void throw_if_any(std::span<const Error> failures) {
  if (failures.size() == 1) {
    throw Error(failures.front());
  }
  ErrorKind kind = ErrorKind::Audit;
  std::vector<std::string> messages;
  std::vector<std::string> hints;
  for (const Error& failure : failures) {
    kind = kind == ErrorKind::Audit ? failure.kind() : kind;
    messages.push_back(failure.message());
    if (!failure.hint().empty() && !std::ranges::contains(hints, failure.hint())) {
      hints.push_back(failure.hint());
    }
  }
  if (!failures.empty()) {
    throw Error(kind, "{}", join(messages, "\n")).with_hint("{}", join(hints, "\n"));
  }
}

void broken_invariant(std::string_view invariant, std::source_location where) {
  const std::string_view file = where.file_name();
  throw fault(fmt::format("Expected that {} ({}:{})", invariant, file.substr(file.rfind('/') + 1), where.line()));
}

}  // namespace floeline
