{# In place of those of dbt-duckdb's macros that ask DuckDB's own catalog. #}

{% macro floeline__create_schema(relation) %}
  {# A namespace is made with its first table. #}
{% endmacro %}

{% macro floeline__list_schemas(database) %}
  {{ return(adapter.list_schemas(database) | batch(1) | list) }}
{% endmacro %}

{% macro floeline__get_columns_in_relation(relation) %}
  {{ return(adapter.columns_in(relation)) }}
{% endmacro %}

{% macro floeline__get_catalog(information_schema, schemas) %}
  {{ return(adapter.catalog_of(information_schema.database, schemas)) }}
{% endmacro %}

{% macro floeline__drop_relation(relation) %}
  {% call statement('drop_relation') %}drop table if exists {{ relation.render() }}{% endcall %}
{% endmacro %}

{% macro floeline__alter_column_type(relation, column_name, new_column_type) %}
  {% call statement('alter_column_type') %}
    alter table {{ relation.render() }} alter column {{ adapter.quote(column_name) }} type {{ new_column_type }}
  {% endcall %}
{% endmacro %}

{% macro floeline__persist_docs(relation, model, for_relation, for_columns) %}
  {% set comment = model.description if for_relation and config.persist_relation_docs() else none %}
  {% set columns = model.columns if for_columns and config.persist_column_docs() else {} %}
  {% if comment or columns %}
    {% do adapter.set_comments(relation, comment or none, columns) %}
  {% endif %}
{% endmacro %}

{% macro floeline__apply_grants(relation, grant_config, should_revoke=True) %}
  {% if grant_config %}
    {% do adapter.warn_once('The grants of ' ~ relation ~ " were not applied. Grant access in the catalog's own terms.") %}
  {% endif %}
{% endmacro %}

{% macro floeline__can_clone_table() %}
  {{ return(false) }}
{% endmacro %}
