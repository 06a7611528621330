#include "api/processors.h"

#include "api/rows.h"
#include "base/text.h"
#include "cli/process.h"
#include "exec/arrow_status.h"
#include "exec/batch_ops.h"

namespace floeline {
namespace {

arrow::Result<Processor::Table> call(const Processor& processor, const std::vector<Processor::Table>& inputs) {
  try {
    ARROW_ASSIGN_OR_RAISE(Processor::Table result, processor.transform(inputs));
    ARROW_RETURN_NOT_OK(result ? result->Validate() : arrow::Status::Invalid("It gave a null pointer, not a table"));
    return result;
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& exception) {
    return arrow::Status::ExecutionError(exception.what());
  } catch (...) {
    return arrow::Status::ExecutionError("It threw something that is not a std::exception");
  }
}

exec::RowStream transform(const Processor& processor, std::span<exec::RowStream> inputs) {
  if (!processor.transform) {
    throw Error(ErrorKind::Config, "The processor {} has no transform", processor.name);
  }
  std::vector<Processor::Table> tables;
  for (exec::RowStream& rows : inputs) {
    tables.push_back(api::table_of(rows));
  }
  exec::load_compute_kernels();
  const arrow::Result<Processor::Table> result = call(processor, tables);
  if (result.status().IsOutOfMemory()) {
    throw std::bad_alloc();
  }
  if (!result.ok()) {
    throw Error(ErrorKind::Input, "{} failed: {}", processor.name, printable(result.status().message(), 600))
        .with_hint("Mend the code or its input, and run it again.");
  }
  return api::stream_of(*result);
}

}  // namespace

std::vector<app::LoadedProcessor> api::loaded(const std::vector<Processor>& processors) {
  std::vector<app::LoadedProcessor> compiled;
  for (const Processor& processor : processors) {
    compiled.push_back(
        {.processor = {.name = processor.name,
                       .version = processor.version,
                       .inputs = processor.inputs,
                       .scope = processor.scope,
                       .transform =
                           [processor](std::span<exec::RowStream> inputs) { return transform(processor, inputs); }},
         .identifier = processor.identifier,
         .audits = processor.audits});
  }
  return compiled;
}

int main(int argc, const char* const* argv, const std::vector<Processor>& processors) {
  return cli::run_program({argv, static_cast<std::size_t>(argc)}, api::loaded(processors));
}

}  // namespace floeline
