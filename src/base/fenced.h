#pragma once

#include "base/error.h"

namespace floeline {

/// Another process has taken over the work, or the server has given this one up. Whoever catches it may start again. To
/// everyone else it is a transient failure.
class Fenced : public Error {
 public:
  explicit Fenced(std::string_view how)
      : Error(Error(ErrorKind::Transient, "Another run took over: {}", how).with_hint("Run it again.")) {}
};

}  // namespace floeline
