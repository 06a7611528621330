#pragma once

// The commands on pipelines other than `run` and `status`. Each reports its results one pipeline at a time.

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "app/project/project.h"
#include "app/project/rounds.h"
#include "env/diff.h"
#include "lifecycle/erasure/erase.h"
#include "pipeline/checks/verify.h"
#include "pipeline/plan/explain.h"

namespace floeline::app {

template <typename Report>
using Reporter = std::function<void(const Report&)>;

struct PlanCommand {
  ProjectOptions project;
  pipeline::RunOptions options;
};

struct PlanReport {
  std::string pipeline;
  std::vector<pipeline::TargetExplanation> targets;
};

void plan(Workspace& workspace, const PlanCommand& command, const Reporter<PlanReport>& report);

struct VerifyCommand {
  ProjectOptions project;
};

struct VerifyReport {
  std::string pipeline;
  std::vector<pipeline::Verification> targets;

  [[nodiscard]] bool differs() const;
};

void verify(Workspace& workspace, const VerifyCommand& command, const Reporter<VerifyReport>& report);

struct TestCommand {
  ProjectOptions project;
};

struct TestReport {
  std::string pipeline;
  std::string name;
  std::optional<std::string> failure;
};

/// Throws Usage if there is no test.
void test(Workspace& workspace, const TestCommand& command, const Reporter<TestReport>& report);

struct DiffCommand {
  ProjectOptions project;
};

struct DiffReport {
  std::string pipeline;
  std::string env;
  std::vector<env::TableDiff> targets;
};

void diff(Workspace& workspace, const DiffCommand& command, const Reporter<DiffReport>& report);

struct PublishCommand {
  ProjectOptions project;
};

struct RollbackCommand {
  ProjectOptions project;
  std::optional<std::string> run_id;
};

struct ReplayCommand {
  ProjectOptions project;
  std::optional<std::string> where;
};

// These stop at the first pipeline that fails, but not for a sink. They give the failure that matters most, if any.
std::optional<ErrorKind> publish(Workspace& workspace, const PublishCommand& command, const RunReporter& report);
std::optional<ErrorKind> rollback(Workspace& workspace, const RollbackCommand& command, const RunReporter& report);
std::optional<ErrorKind> replay(Workspace& workspace, const ReplayCommand& command, const RunReporter& report);

/// With the pipelines that `downstream` names.
lifecycle::EraseReport erase(Workspace& workspace, const lifecycle::EraseCommand& command);

}  // namespace floeline::app
