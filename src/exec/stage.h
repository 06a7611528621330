#pragma once

#include <functional>
#include <iterator>
#include <string_view>
#include <vector>

#include "base/context.h"

namespace floeline::exec {

/// Runs a stage's tasks on all threads, and reports its progress.
///
/// A task is described by a number: a split of a source, or a bucket of an exchange. It hands on rows only through
/// exchanges, leaves only files with fresh names, and never commits, so it can run anywhere and more than once.
void run_stage(const Context& context, std::string_view name, std::size_t task_count,
               const std::function<void(std::size_t)>& task);

/// Like run_stage(), for tasks that each return a list of results. The lists are concatenated in task order.
template <typename Result>
std::vector<Result> gather_stage(const Context& context, std::string_view name, std::size_t task_count,
                                 const std::function<std::vector<Result>(std::size_t)>& task) {
  std::vector<std::vector<Result>> lists(task_count);
  run_stage(context, name, task_count, [&](std::size_t index) { lists[index] = task(index); });
  std::vector<Result> results;
  for (std::vector<Result>& list : lists) {
    results.insert(results.end(), std::make_move_iterator(list.begin()), std::make_move_iterator(list.end()));
  }
  return results;
}

}  // namespace floeline::exec
