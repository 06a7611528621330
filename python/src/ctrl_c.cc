#include "ctrl_c.h"

#include <csignal>

namespace floeline::python {
namespace {

std::atomic<std::atomic<bool>*> current_flag = nullptr;
struct sigaction pythons_action;

void on_ctrl_c(int signal, siginfo_t* details, void* context) {
  if (std::atomic<bool>* flag = current_flag) {
    *flag = true;
  }
  if ((pythons_action.sa_flags & SA_SIGINFO) != 0) {
    pythons_action.sa_sigaction(signal, details, context);
  } else {
    pythons_action.sa_handler(signal);
  }
}

struct sigaction action_now() {
  struct sigaction action{};
  ::sigaction(SIGINT, nullptr, &action);
  return action;
}

}  // namespace

CtrlC::CtrlC(std::atomic<bool>& flag, bool listens) : listens_(listens) {
  if (!listens_) {
    return;
  }
  outer_flag_ = current_flag.exchange(&flag);
  struct sigaction action = action_now();
  if (outer_flag_ != nullptr || action.sa_handler == SIG_IGN || action.sa_handler == SIG_DFL ||
      action.sa_sigaction == on_ctrl_c) {
    return;
  }
  pythons_action = action;
  action.sa_sigaction = on_ctrl_c;
  action.sa_flags |= SA_SIGINFO;
  is_installed_ = ::sigaction(SIGINT, &action, nullptr) == 0;
}

CtrlC::~CtrlC() {
  if (listens_) {
    current_flag = outer_flag_;
  }
  // Restore Python's handler only if ours is still installed. A library such as PySpark may have replaced it.
  if (is_installed_ && action_now().sa_sigaction == on_ctrl_c) {
    ::sigaction(SIGINT, &pythons_action, nullptr);
  }
}

}  // namespace floeline::python
