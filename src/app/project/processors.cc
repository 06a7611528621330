#include "app/project/processors.h"

#include <algorithm>

#include "base/text.h"
#include "config/audits.h"

namespace floeline::app {
namespace {

const LoadedProcessor& find_compiled(const Host& host, const std::string& name) {
  std::vector<std::string> names;
  for (const LoadedProcessor& compiled : host.compiled) {
    names.push_back(compiled.processor.name);
  }
  if (const auto count = std::ranges::count(names, name); count > 1) {
    throw Error(ErrorKind::Config, "This program has {} C++ processors named '{}'", count, printable(name))
        .with_hint("Give each its own name.");
  }
  if (const auto found = std::ranges::find(names, name); found != names.end()) {
    return host.compiled[found - names.begin()];
  }
  throw Error(ErrorKind::Config, "This program has no C++ processor named '{}'", printable(name))
      .with_hint("{}", names.empty() ? "Give the command to the program that is built with it, in place of floeline."
                                     : suggest(name, names));
}

void check_declaration(const exec::Processor& processor) {
  if (processor.inputs.empty()) {
    throw Error(ErrorKind::Config, "{} has no inputs", processor.name)
        .with_hint("A processor reads at least one of the pipeline's sources.");
  }
  for (const auto& [source, columns] : processor.scope) {
    if (!std::ranges::contains(processor.inputs, source)) {
      throw Error(ErrorKind::Config, "The scope of {} names {}, which is not one of its inputs", processor.name,
                  printable(source))
          .with_hint("{}", suggest(source, processor.inputs));
    }
  }
}

void attach(LoadedProcessor loaded, config::Target& target) {
  check_declaration(loaded.processor);
  if (target.identifier.empty()) {
    target.identifier = std::move(loaded.identifier);
  }
  if (target.identifier.empty() && target.sequence_by) {
    throw Error(ErrorKind::Config, "'sequence_by' needs an identifier")
        .with_hint("Name the columns that tell rows apart, on the target or on {}.", loaded.processor.name);
  }
  config::add_declared_audits(target.audits, loaded.audits, loaded.processor.name);
  loaded.processor.version = target.version.value_or(loaded.processor.version);
  target.processor = std::make_shared<const exec::Processor>(std::move(loaded.processor));
}

template <typename Visit>
void for_each_target(std::span<config::Pipeline> pipelines, const Visit& visit) {
  for (config::Pipeline& pipeline : pipelines) {
    for (config::Target& target : pipeline.targets) {
      unless_faulty(pipeline, [&] {
        try {
          visit(pipeline, target);
        } catch (const Error& error) {
          throw error.at(target.sql_place);
        }
      });
    }
  }
}

}  // namespace

void unless_faulty(config::Pipeline& pipeline, const std::function<void()>& prepare) try {
  if (!pipeline.fault) {
    prepare();
  }
} catch (const Error& error) {
  if (error.kind() == ErrorKind::Interrupted) {
    throw;
  }
  pipeline.fault = error;
}

void load_processors(const Host& host, std::span<config::Pipeline> pipelines, bool runs_on_spark) {
  bool has_compiled = false;
  for_each_target(pipelines, [&](const config::Pipeline&, config::Target& target) {
    if (target.cpp && runs_on_spark) {
      throw Error(ErrorKind::Unsupported, "The C++ processor {} cannot run on Spark, whose executors lack its code",
                  printable(*target.cpp))
          .with_hint("Run this pipeline with --engine local, or write the processor in SQL or Python.");
    }
    if (target.cpp) {
      attach(find_compiled(host, *target.cpp), target);
      has_compiled = true;
    }
  });

  for_each_target(pipelines, [&](const config::Pipeline& pipeline, config::Target& target) {
    if (!target.python) {
      return;
    }
    if (has_compiled) {
      throw Error(ErrorKind::Unsupported, "One command cannot run both C++ and Python processors")
          .with_hint("Keep them in separate pipelines, and run each by itself.");
    }
    attach(host.load_python(*target.python, pipeline.folder, runs_on_spark), target);
  });
}

}  // namespace floeline::app
