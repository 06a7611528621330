#pragma once

#include <cstdint>
#include <exception>
#include <functional>
#include <source_location>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <fmt/format.h>

namespace floeline {

/// What went wrong, by what the user should do about it.
enum class ErrorKind : std::uint8_t {
  Internal,     ///< A fault in Floeline. Report it.
  Usage,        ///< Wrong arguments.
  Config,       ///< A wrong pipeline file, catalog setting or query.
  Input,        ///< Rows that cannot be published as they are.
  NotFound,     ///< A table, snapshot or file that does not exist.
  Corrupt,      ///< A table file that is damaged, or past a stated limit.
  Unsupported,  ///< Valid, but a feature that Floeline refuses.
  Audit,        ///< An audit failed; nothing was published.
  Transient,    ///< A full disk, a busy catalog, a lost race. Run it again.
  Interrupted,  ///< Asked to stop. Run it again.
};

/// A finer reason than the kind, for a caller that can then give better advice.
enum class ErrorCause : std::uint8_t { Other, QueryDoesNotParse, QueryDoesNotBind, QueryFailedOnValue, CannotContinue };

/// The kind's name in JSON output, such as "not_found".
std::string_view to_string(ErrorKind kind);

/// The only exception that crosses a layer. The message says what and where; the hint says what to do.
///
///     throw Error(ErrorKind::NotFound, "Table {} does not exist", name).with_hint("Load it first.");
class Error : public std::exception {
 public:
  template <typename... Args>
  Error(ErrorKind kind, fmt::format_string<Args...> message, Args&&... args)
      : kind_(kind), message_(fmt::format(message, std::forward<Args>(args)...)) {}

  template <typename... Args>
  [[nodiscard]] Error with_hint(fmt::format_string<Args...> hint, Args&&... args) const {
    Error copy = *this;
    copy.hint_ = fmt::format(hint, std::forward<Args>(args)...);
    return copy;
  }

  /// The same error with "`place`: " before its message.
  [[nodiscard]] Error at(std::string_view place) const;
  /// As at(), unless that would repeat `name`, which the place holds.
  [[nodiscard]] Error naming(std::string_view name, std::string_view place) const;
  [[nodiscard]] Error with_cause(ErrorCause cause) const;

  [[nodiscard]] ErrorKind kind() const { return kind_; }
  [[nodiscard]] ErrorCause cause() const { return cause_; }
  [[nodiscard]] const std::string& message() const { return message_; }
  [[nodiscard]] const std::string& hint() const { return hint_; }
  [[nodiscard]] const char* what() const noexcept override { return message_.c_str(); }

 private:
  ErrorKind kind_;
  ErrorCause cause_ = ErrorCause::Other;
  std::string message_;
  std::string hint_;
};

/// The exception being handled, as an Error. Call it only inside a catch block.
Error current_error();

/// Calls `action`. If it throws an error that running again would not mend, that is noted and false is returned.
bool note_failure(std::vector<Error>& failures, const std::function<void()>& action);

/// Throws one error that tells of them all. It is an audit's only if they all are.
void throw_if_any(std::span<const Error> failures);

[[noreturn]] void broken_invariant(std::string_view invariant, std::source_location where);

/// Checks an invariant of our own, in every build. Never for input.
inline void ensure(bool holds, std::string_view invariant,
                   std::source_location where = std::source_location::current()) {
  if (!holds) [[unlikely]] {
    broken_invariant(invariant, where);
  }
}

}  // namespace floeline
