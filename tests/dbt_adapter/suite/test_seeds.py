"""From dbt's suite for adapters: seeds."""

import shutil
from pathlib import Path

import pytest
from dbt.tests.adapter.simple_seed import fixtures, seeds
from dbt.tests.adapter.simple_seed.test_seed import (
    BaseBasicSeedTests,
    BaseSeedConfigFullRefreshOff,
    BaseSeedCustomSchema,
    BaseSeedParsing,
    BaseSeedSpecificFormats,
    BaseSeedWithEmptyDelimiter,
    BaseSeedWithUniqueDelimiter,
    BaseSimpleSeedEnabledViaConfig,
    BaseSimpleSeedWithBOM,
    BaseTestEmptySeed,
)
from dbt.tests.adapter.simple_seed.test_seed_type_override import BaseSimpleSeedColumnOverride

# Left out: BaseSeedConfigFullRefreshOn and test_simple_seed_full_refresh_flag expect a full refresh to drop the views
# over a seed, and BaseSeedWithWrongDelimiter expects PostgreSQL's syntax error for a column's name.


class TestBasicSeedTests(BaseBasicSeedTests):
    test_simple_seed_full_refresh_flag = None


class TestSeedConfigFullRefreshOff(BaseSeedConfigFullRefreshOff): ...


class TestSeedCustomSchema(BaseSeedCustomSchema): ...


class TestSeedWithUniqueDelimiter(BaseSeedWithUniqueDelimiter): ...


class TestSeedWithEmptyDelimiter(BaseSeedWithEmptyDelimiter): ...


class TestSimpleSeedEnabledViaConfig(BaseSimpleSeedEnabledViaConfig): ...


class TestSeedParsing(BaseSeedParsing): ...


class TestSimpleSeedWithBOM(BaseSimpleSeedWithBOM):
    @pytest.fixture(scope="class", autouse=True)
    def setUp(self, project):
        project.run_sql(seeds.seeds__expected_sql)
        shutil.copy(Path(seeds.__file__).with_name("seed_bom.csv"), project.project_root / "seeds")


class TestSeedSpecificFormats(BaseSeedSpecificFormats): ...


class TestEmptySeed(BaseTestEmptySeed): ...


class TestSimpleSeedColumnOverride(BaseSimpleSeedColumnOverride):
    @pytest.fixture(scope="class")
    def models(self):
        schema = fixtures.properties__schema_yml
        names = {"text": "character varying(256)", "timestamp without time zone": "TIMESTAMP"}
        for postgres in ("text", "timestamp without time zone", "date", "integer", "boolean"):
            schema = schema.replace(f"type: {postgres}", f"type: {names.get(postgres, postgres.upper())}")
        return {"schema.yml": schema}
