"""Queries across a topic's records, and types that grow with them."""

import pytest

from tests.e2e.file_steps import types_of
from tests.e2e.steps import assert_holds, run
from tests.servers.topics import Topic, eventually, following

TOTALS = {"sql": "SELECT shop, sum(amount) AS total FROM s GROUP BY shop"}


@pytest.mark.parametrize("target", [TOTALS, TOTALS | {"identifier": ["shop"]}])
def test_an_aggregate_is_over_every_record_even_after_retention(project, topic, target):
    topic.pipeline(project, target)
    assert run(project).json["outcome"] == "up_to_date"
    project.run("plan", "p.yaml")
    topic.send({"shop": "x", "amount": 100}, {"shop": "y", "amount": 1})
    run(project)
    topic.drop_before(2)
    topic.send({"shop": "x", "amount": 5}, partition=1)
    assert project.run("plan", "p.yaml", "--json").json["targets"][0]["sources"][0]["records"] == 1
    assert project.run("verify", "p.yaml", "--json").json["outcome"] == "equal"
    assert run(project).json["targets"][0]["strategy"] == "incremental"
    assert_holds(project, "a.t", "shop total", [("x", 105), ("y", 1)])
    assert run(project).json["outcome"] == "up_to_date"
    topic.send({"shop": "y", "amount": 0.5})
    run(project, "--full")
    assert_holds(project, "a.t", "shop total", [("x", 105), ("y", 1.5)])
    assert project.run("verify", "p.yaml", "--json").json["outcome"] == "equal"


def test_a_follower_keeps_an_aggregate_up_to_date(project, topic):
    topic.pipeline(project, TOTALS, commit_every="100ms")
    with following(project, "--interval", "100ms"):
        for total in (1, 2, 3):
            topic.send({"shop": "x", "amount": 1})
            eventually(lambda total=total: "a.t" in project.tables() and project.rows("a.t")[0]["total"] == total)


def test_two_topics_are_joined_across_runs(project, topic, kafka):
    payments = Topic(kafka)
    other = {"p": {"kafka": {"brokers": payments.settings["bootstrap.servers"], "topic": payments.name}}}
    topic.pipeline(
        project, {"sql": "SELECT id, item, paid FROM s JOIN p USING (id)", "identifier": ["id"]}, others=other
    )
    topic.send({"id": 1, "item": "tea"})
    # A topic without records has shown no columns.
    assert "declare it" in run(project, expect=2).stderr
    payments.send({"id": 9, "paid": 1})
    run(project)
    payments.send({"id": 1, "paid": 3}, {"id": 1, "paid": 4})
    run(project)
    assert_holds(project, "a.t", "id item paid", [(1, "tea", 4)])


def test_records_that_were_not_kept_stop_a_query_that_comes_to_need_them(project, topic):
    topic.pipeline(project, {"sql": "SELECT shop, amount AS total FROM s"})
    topic.send({"shop": "x", "amount": 1}, {"shop": "x", "amount": 2})
    run(project)
    topic.pipeline(project, TOTALS)
    assert "--adopt recompute" in run(project, expect=2).stderr
    run(project, "--adopt", "recompute")
    assert_holds(project, "a.t", "shop total", [("x", 3)])


@pytest.mark.parametrize("target", [{}, {"identifier": ["id"]}, {"sql": "SELECT id, price * 1 AS price, tags FROM s"}])
def test_types_grow_with_the_records(project, topic, target):
    topic.pipeline(project, target)
    topic.send({"id": 1, "price": 3, "tags": []})
    run(project)
    topic.send({"id": 2, "price": 3.25, "tags": [1]})
    run(project)
    assert types_of(project) == {"id": "long", "price": "double", "tags": "list<long>"}
    assert sorted(tuple(row.values()) for row in project.rows("a.t")) == [(1, 3, []), (2, 3.25, [1])]
