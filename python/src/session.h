#pragma once

#include <nanobind/nanobind.h>

namespace floeline::python {

/// Adds what floeline/_session.py needs.
void bind_session(nanobind::module_& module);

}  // namespace floeline::python
