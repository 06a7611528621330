// Floeline as a library: it loads rows, keeps a table equal to a query, and reads that table.

#include <iostream>

#include <floeline/session.h>

int main() try {
  const floeline::Session session;
  const floeline::Rows videos =
      session.sql("FROM (VALUES (1, 1, 10), (2, 1, 20), (3, 2, 30)) AS videos(video_id, channel_id, views)");
  session.load("raw.videos", videos, {.table = {.identifier = {"video_id"}}});

  const std::string by_channel = "SELECT channel_id, sum(views)::BIGINT AS views FROM raw.videos GROUP BY ALL";
  const floeline::Result result = session.sync("analytics.channels", by_channel);
  std::cout << result.outcome << ": " << result.targets.front().inserted << " inserted\n";
  std::cout << session.scan("analytics.channels")->ToTable().ValueOrDie()->num_rows() << " channels\n";

  try {
    session.write("raw.videos", "SELECT 4 AS video_id, -1 AS views", {.table = {.audits = {"check: views >= 0"}}});
  } catch (const floeline::AuditError& error) {
    std::cout << error.kind << ": " << error.result.value_or(floeline::Result()).outcome << "\n";
  }
} catch (const floeline::Failure& failure) {
  std::cerr << failure.what() << "\n" << failure.hint << "\n";
  return 1;
}
