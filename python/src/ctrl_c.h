#pragma once

#include <atomic>

namespace floeline::python {

/// While it lives, Ctrl-C sets `flag` and then reaches Python as usual. Python's own handler would have to wait for the
/// native work to end. Pass `listens` only on the main thread, since that is the one which Python interrupts.
class CtrlC {
 public:
  CtrlC(std::atomic<bool>& flag, bool listens);
  ~CtrlC();
  CtrlC(const CtrlC&) = delete;
  CtrlC& operator=(const CtrlC&) = delete;

 private:
  std::atomic<bool>* outer_flag_ = nullptr;
  bool listens_ = false;
  bool is_installed_ = false;
};

}  // namespace floeline::python
