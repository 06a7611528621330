{% macro floeline_begin(sql) %}
  {{ run_hooks(pre_hooks, inside_transaction=False) }}
  {# A run that was killed may have left one. #}
  {% do drop_relation_if_exists(load_cached_relation(make_backup_relation(this, 'table'))) %}
  {% set existing = load_cached_relation(this) %}
  {% if existing is not none and (pre_hooks or post_hooks or existing.type != config.get('materialized')) %}
    {% do adapter.begin_model(this) %}
  {% endif %}
  {{ run_hooks(pre_hooks, inside_transaction=True) }}
  {% if config.get('sql_header') %}
    {% do run_query(config.get('sql_header')) %}
  {% endif %}
  {% if config.get('contract') and config.get('contract').enforced %}
    {{ get_assert_columns_equivalent(sql) }}
  {% endif %}
  {% do write(sql) %}
{% endmacro %}

{% macro floeline_end(response, type='table') %}
  {% set relation = this.incorporate(type=type) %}
  {% if response is not none %}
    {% do store_result('main', response=response) %}
  {% endif %}
  {% do adapter.cache_replaced(relation) %}
  {% do apply_grants(relation, config.get('grants')) %}
  {% do persist_docs(relation, model) %}
  {{ run_hooks(post_hooks, inside_transaction=True) }}
  {% do adapter.end_model() %}
  {{ run_hooks(post_hooks, inside_transaction=False) }}
  {{ return({'relations': [relation]}) }}
{% endmacro %}

{# The query's columns, in the types that a table would store, without running it. #}
{% macro floeline_columns_as_relation(sql) %}
  {% set relation = make_temp_relation(this.incorporate(type='table')) %}
  {% do adapter.hold_columns(relation, sql, model) %}
  {{ return(relation) }}
{% endmacro %}


{% materialization table, adapter='floeline' %}
  {{ floeline_begin(sql) }}
  {{ return(floeline_end(adapter.sync_table(this, sql, model, should_full_refresh()))) }}
{% endmaterialization %}


{% materialization view, adapter='floeline' %}
  {{ floeline_begin(sql) }}
  {% set response, type = adapter.create_view(this, sql, model) %}
  {{ return(floeline_end(response, type)) }}
{% endmaterialization %}


{% materialization seed, adapter='floeline' %}
  {% set table = load_agate_table() %}
  {% do store_result('agate_table', response='OK', agate_table=table) %}
  {% set existing = load_cached_relation(this) %}
  {% if existing is not none and existing.is_view %}
    {% do exceptions.raise_compiler_error("Cannot seed to '" ~ existing ~ "', it is a view") %}
  {% endif %}
  {% set sql = adapter.seed_query(model, table) %}
  {{ floeline_begin(sql) }}
  {{ return(floeline_end(adapter.replace_table(this, sql, model))) }}
{% endmaterialization %}


{% materialization incremental, adapter='floeline' %}
  {% set existing = load_cached_relation(this) %}
  {% set strategy = config.get('incremental_strategy') or 'delete+insert' %}
  {% set strategy_macro = adapter.get_incremental_strategy_macro(context, strategy) %}
  {{ floeline_begin(sql) }}
  {% if existing is none or existing.is_view or should_full_refresh() %}
    {{ return(floeline_end(adapter.replace_table(this, sql, model))) }}
  {% endif %}

  {% set on_change = incremental_validate_on_schema_change(config.get('on_schema_change'), default='ignore') %}
  {% set incoming = floeline_columns_as_relation(sql) %}
  {% set columns = process_schema_changes(on_change, incoming, existing) or get_columns_in_relation(existing) %}
  {% if strategy == 'microbatch' %}
    {% set terms = [model.batch.event_time_start, model.batch.event_time_end] %}
    {{ return(floeline_end(adapter.write_increment(existing, sql, model, columns, strategy, *terms))) }}
  {% elif strategy in ['append', 'delete+insert', 'merge'] %}
    {{ return(floeline_end(adapter.write_increment(existing, sql, model, columns, strategy | replace('+', '_')))) }}
  {% endif %}

  {# A project's own strategy gives statements. #}
  {% do run_query(get_create_table_as_sql(True, incoming, sql)) %}
  {% call statement('main') %}
    {{ strategy_macro({
      'target_relation': existing,
      'temp_relation': incoming,
      'unique_key': config.get('unique_key'),
      'dest_columns': columns,
      'incremental_predicates': config.get('predicates') or config.get('incremental_predicates')
    }) }}
  {% endcall %}
  {{ return(floeline_end(none)) }}
{% endmaterialization %}


{% materialization snapshot, adapter='floeline' %}
  {% set existing = load_cached_relation(this) %}
  {% if existing is not none and not existing.is_table %}
    {% do exceptions.relation_wrong_type(existing, 'table') %}
  {% endif %}
  {{ floeline_begin(sql) }}
  {% set strategy = strategy_dispatch(config.get('strategy'))(
    model, 'snapshotted_data', 'source_data', model.config, existing is not none
  ) %}
  {% if existing is none %}
    {{ return(floeline_end(adapter.replace_table(this, build_snapshot_table(strategy, sql), model))) }}
  {% endif %}

  {% set names = config.get('snapshot_table_column_names') or get_snapshot_table_column_names() %}
  {{ adapter.assert_valid_snapshot_target_given_strategy(existing, names, strategy) }}
  {% set staging = snapshot_staging_table(strategy, sql, existing) %}
  {{ check_time_data_types(staging) }}
  {% set stored = get_columns_in_relation(existing) | map(attribute='name') | map('lower') | list %}
  {% set columns = [] %}
  {% for column in get_columns_in_relation(floeline_columns_as_relation(staging))
     if not modules.re.fullmatch('dbt_change_type|dbt_unique_key(_[0-9]+)?', column.name | lower) %}
    {% do columns.append(column) %}
    {% if column.name | lower not in stored %}
      {% do create_columns(existing, [column]) %}
    {% endif %}
  {% endfor %}
  {% set terms = [names.dbt_scd_id, names.dbt_valid_to] %}
  {{ return(floeline_end(adapter.write_increment(existing, staging, model, columns, 'snapshot', *terms))) }}
{% endmaterialization %}


{% materialization external, adapter='floeline' %}
  {% do exceptions.raise_compiler_error(
    "Floeline writes no external files. Make the model a table, which other engines can read, or export it with `floeline scan -o`."
  ) %}
{% endmaterialization %}


{% materialization table_function, adapter='floeline' %}
  {% do exceptions.raise_compiler_error("Iceberg has no table functions. Make the model a view, or a macro.") %}
{% endmaterialization %}
