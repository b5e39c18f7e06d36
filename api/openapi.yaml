# `make openapi` writes this as server/openapi.json, which the server carries.
openapi: 3.1.0
info:
  title: Sluice
  version: 0.1.0
  summary: Runs SQL and JSON plans on compressed columns, on a GPU or the CPU.
  license: {name: Apache-2.0, identifier: Apache-2.0}
servers:
  - url: /
security:
  - token: []
  - {}

paths:
  /plan:
    post:
      operationId: runPlan
      summary: Run a plan
      description: >-
        Any Content-Type is read as JSON. A large result is streamed, and a failure after the
        headers closes the connection without the last chunk.
      parameters:
        - $ref: "#/components/parameters/Format"
        - $ref: "#/components/parameters/EscapeFormulas"
      requestBody: {$ref: "#/components/requestBodies/Plan"}
      responses:
        "200":
          description: The result.
          headers:
            Sluice-Stats:
              description: The stats as JSON, for a result that is neither JSON nor streamed.
              schema: {type: string}
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Result"}
            application/vnd.apache.arrow.stream: {}
            application/vnd.apache.parquet: {}
            application/x-ndjson: {}
            text/csv: {}
            text/plain: {}
        default: {$ref: "#/components/responses/Problem"}
  /sql:
    post:
      operationId: runSql
      summary: Run SQL statements
      description: >-
        Statements are separated by semicolons and run in turn, each atomic by itself. The reply is
        the last one's, and one that writes gives a row with `count`. A body that starts with `{` is
        read as JSON, and any other as the statements themselves.
      parameters:
        - $ref: "#/components/parameters/Format"
        - $ref: "#/components/parameters/EscapeFormulas"
      requestBody:
        required: true
        content:
          text/plain:
            schema: {type: string}
            example: show schemas
          application/json:
            schema:
              type: object
              required: [sql]
              additionalProperties: false
              properties:
                sql: {type: string}
                params:
                  description: An object for `$name`, or an array for `?` and `$1`.
                  type: [object, array]
                options: {$ref: "#/components/schemas/Plan/properties/options"}
                type:
                  description: Replies as Arrow, as an array of objects, or with no body.
                  enum: [arrow, json, exec]
      responses:
        "200":
          description: The last statement's result.
          content:
            application/json:
              schema:
                anyOf:
                  - $ref: "#/components/schemas/Result"
                  - {type: array, items: {type: object}}
            application/vnd.apache.arrow.stream: {}
            application/vnd.apache.parquet: {}
            application/x-ndjson: {}
            text/csv: {}
            text/plain: {}
        default: {$ref: "#/components/responses/Problem"}
  /explain:
    post:
      operationId: explainPlan
      summary: Show what a plan would run, move and allocate
      parameters:
        - $ref: "#/components/parameters/Format"
      requestBody: {$ref: "#/components/requestBodies/Plan"}
      responses:
        "200":
          description: The plan before it touches the device.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Explanation"}
            text/plain: {}
        default: {$ref: "#/components/responses/Problem"}
  /split:
    post:
      operationId: splitPlan
      summary: Split a plan over servers that each hold a shard of some tables
      description: Runs only the parts that decide what the plan is. An error's pointer is into `plan`.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [plan, sharded]
              properties:
                plan: {$ref: "#/components/schemas/Plan"}
                sharded:
                  description: Tables of which each server has a shard. It has all of any other.
                  type: array
                  items: {type: string}
                shards:
                  description: Their number, which guides the choice between ways to join.
                  type: integer
                  minimum: 1
                  default: 8
                values:
                  description: What each reply with `is_part` gave when it was run. Start with none.
                  type: array
                  items: {type: array, items: {type: string}}
            example:
              plan: {from: trips, steps: [{aggregate: [avg(fare) as fare], by: [city]}]}
              sharded: [trips]
      responses:
        "200":
          description: The plans for the shards and for their results.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Split"}
            text/plain: {}
        default: {$ref: "#/components/responses/Problem"}
  /plans:
    get:
      operationId: listPlans
      summary: List queued and running plans
      responses:
        "200":
          description: The plans.
          content:
            application/json:
              schema:
                type: object
                required: [plans]
                properties:
                  plans: {type: array, items: {$ref: "#/components/schemas/RunningPlan"}}
            text/plain: {}
        default: {$ref: "#/components/responses/Problem"}
  /plans/{id}:
    delete:
      operationId: cancelPlan
      summary: Cancel a plan
      parameters:
        - {name: id, in: path, required: true, schema: {type: string, minLength: 1}}
      responses:
        "200":
          description: The plan is stopping.
          content:
            application/json:
              schema:
                type: object
                required: [cancelled]
                properties:
                  cancelled: {type: string}
        default: {$ref: "#/components/responses/Problem"}
  /tables:
    get:
      operationId: listTables
      summary: List tables
      responses:
        "200":
          description: The tables, by name.
          content:
            application/json:
              schema:
                type: object
                required: [tables]
                properties:
                  tables: {type: array, items: {$ref: "#/components/schemas/Table"}}
            text/plain: {}
        default: {$ref: "#/components/responses/Problem"}
  /tables/{name}:
    parameters:
      - $ref: "#/components/parameters/Name"
    get:
      operationId: getTable
      summary: Describe a table
      responses:
        "200": {$ref: "#/components/responses/Table"}
        default: {$ref: "#/components/responses/Problem"}
    put:
      operationId: putTable
      summary: Create or replace a table
      description: A known file extension is dropped from the name.
      parameters: &upload
        - $ref: "#/components/parameters/Delimiter"
        - $ref: "#/components/parameters/DateFormat"
        - $ref: "#/components/parameters/Decimal"
        - $ref: "#/components/parameters/Header"
        - $ref: "#/components/parameters/Quote"
        - $ref: "#/components/parameters/Comment"
        - $ref: "#/components/parameters/SkipLines"
        - $ref: "#/components/parameters/SkipFooter"
        - $ref: "#/components/parameters/EmptyRows"
        - $ref: "#/components/parameters/ShortRows"
        - $ref: "#/components/parameters/Nulls"
        - $ref: "#/components/parameters/Types"
        - $ref: "#/components/parameters/Charset"
        - $ref: "#/components/parameters/IdempotencyKey"
      requestBody: {$ref: "#/components/requestBodies/Rows"}
      responses:
        "200": {$ref: "#/components/responses/Table"}
        default: {$ref: "#/components/responses/Problem"}
    post:
      operationId: appendToTable
      summary: Append rows, matching columns by name
      parameters: *upload
      requestBody: {$ref: "#/components/requestBodies/Rows"}
      responses:
        "200": {$ref: "#/components/responses/Table"}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: deleteTable
      summary: Delete an uploaded table
      responses:
        "200": {$ref: "#/components/responses/Deleted"}
        default: {$ref: "#/components/responses/Problem"}
  /views:
    get:
      operationId: listViews
      summary: List views
      responses:
        "200":
          description: The views, by name.
          content:
            application/json:
              schema:
                type: object
                required: [views]
                properties:
                  views: {type: array, items: {$ref: "#/components/schemas/View"}}
            text/plain: {}
        default: {$ref: "#/components/responses/Problem"}
  /views/{name}:
    parameters:
      - $ref: "#/components/parameters/Name"
    get:
      operationId: getView
      summary: Show a view
      responses:
        "200": {$ref: "#/components/responses/View"}
        default: {$ref: "#/components/responses/Problem"}
    put:
      operationId: putView
      summary: Name a plan
      description: It is checked now, and runs only when a result is asked of it.
      requestBody: {$ref: "#/components/requestBodies/Plan"}
      responses:
        "200": {$ref: "#/components/responses/View"}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: deleteView
      summary: Delete a view
      responses:
        "200": {$ref: "#/components/responses/Deleted"}
        default: {$ref: "#/components/responses/Problem"}
  /memory:
    get:
      operationId: getMemory
      summary: List what holds memory, and what is spilled to disk
      responses:
        "200":
          description: The device's memory, with the host's under `host` and spills under `disk`.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Memory"
                required: [host, disk]
                properties:
                  disk: {$ref: "#/components/schemas/Memory"}
                  host: {$ref: "#/components/schemas/Memory"}
            text/plain: {}
        default: {$ref: "#/components/responses/Problem"}
  /health:
    get:
      operationId: getHealth
      summary: Tell whether the server can run plans
      security: []
      responses:
        "200":
          description: It can. After a GPU fault the reply is 503.
          content:
            application/json:
              schema:
                type: object
                required: [status, backend, version]
                properties:
                  status: {const: ok}
                  backend: {enum: [cuda, cpu]}
                  version: {type: string}
            text/plain: {}
        default: {$ref: "#/components/responses/Problem"}
  /metrics:
    get:
      operationId: getMetrics
      summary: Report counters for Prometheus
      responses:
        "200":
          description: Prometheus's text format.
          content:
            text/plain: {}
        default: {$ref: "#/components/responses/Problem"}
  /openapi.json:
    get:
      operationId: getSpecification
      summary: Give this document
      security: []
      responses:
        "200":
          description: This document.
          content:
            application/json: {}
        default: {$ref: "#/components/responses/Problem"}
  /:
    get:
      operationId: getConsole
      summary: Give the console
      security: []
      responses:
        "200":
          description: A page for a browser.
          content:
            text/html: {}
        default: {$ref: "#/components/responses/Problem"}

components:
  securitySchemes:
    token:
      type: http
      scheme: bearer
      description: >-
        Needed if the server was started with one. Without, it answers only its own user and root.
        With the reading token, a request that would write gets 403.

  parameters:
    Format:
      name: format
      in: query
      description: Wins over Accept. Routes other than /plan give JSON for all but `text`.
      schema: {enum: [json, arrow, parquet, csv, jsonl, text]}
    EscapeFormulas:
      name: escape_formulas
      in: query
      description: Whether CSV has a leading ' before text that a spreadsheet would evaluate.
      schema: {type: boolean, default: true}
    Name:
      name: name
      in: path
      required: true
      description: 1 to 200 bytes of UTF-8, without a slash, a control character or a leading dot.
      schema: {type: string, minLength: 1, maxLength: 200, pattern: "^[^./][^/]*$"}
    Delimiter:
      {name: delimiter, in: query, description: "CSV: between fields.", schema: {type: string}}
    DateFormat:
      {name: date_format, in: query, description: "CSV: such as %d/%m/%Y.", schema: {type: string}}
    Decimal:
      {name: decimal, in: query, description: "CSV: the decimal mark.", schema: {type: string}}
    Header:
      name: header
      in: query
      description: "CSV: whether a line names the columns."
      schema: {type: string}
    Quote:
      name: quote
      in: query
      description: "CSV: what encloses a field, or none."
      schema: {type: string}
    Comment:
      name: comment
      in: query
      description: "CSV: what a comment line starts with, or none."
      schema: {type: string}
    SkipLines:
      name: skip_lines
      in: query
      description: "CSV: lines to skip at the top."
      schema: {type: integer, minimum: 0}
    SkipFooter:
      name: skip_footer
      in: query
      description: "CSV: lines to skip at the bottom."
      schema: {type: integer, minimum: 0}
    EmptyRows:
      name: empty_rows
      in: query
      description: "CSV: what becomes of a row whose fields are all empty."
      schema: {enum: [keep, drop]}
    ShortRows:
      name: short_rows
      in: query
      description: "CSV: whether a row with too few fields is padded with nulls, or refused."
      schema: {enum: [pad, refuse]}
    Nulls:
      name: "null"
      in: query
      description: "CSV: spellings of null, with commas between them."
      schema: {type: string}
    Types:
      {name: types, in: query, description: "Text: columns' types.", schema: {type: string}}
    Charset:
      {name: charset, in: query, description: "Text: if not UTF-8.", schema: {type: string}}
    IdempotencyKey:
      name: Idempotency-Key
      in: header
      description: An append that is repeated with the same key happens once.
      schema: {type: string}

  requestBodies:
    Plan:
      required: true
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Plan"}
          example:
            from: {columns: {city: [Oslo, Osaka, Oslo], fare: [12, 30, 8]}}
            steps:
              - filter: fare >= $least
              - {aggregate: [sum(fare) as revenue], by: [city]}
              - sort: [revenue desc]
            params: {least: 10}
    Rows:
      required: true
      description: >-
        Parquet, Arrow IPC and JSON with several objects are known by their content, and a single
        object is a plan. CSV needs its Content-Type, or a name that ends in .csv or .tsv. Any of
        them may be compressed with gzip or Zstandard.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Plan"}
        text/csv:
          schema: {type: string}
        application/x-ndjson: {}
        application/octet-stream: {}

  responses:
    Problem:
      description: What went wrong, and the way out (RFC 9457).
      headers:
        Retry-After:
          description: Seconds to wait, with the code `busy`.
          schema: {type: integer}
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}
        text/plain: {}
    Table:
      description: The table. A write is on disk by now.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Table"}
        text/plain: {}
    View:
      description: The view.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/View"}
        text/plain: {}
    Deleted:
      description: It is gone.
      content:
        application/json:
          schema:
            type: object
            required: [deleted]
            properties:
              deleted: {type: string}
        text/plain: {}

  schemas:
    Plan:
      type: object
      additionalProperties: false
      oneOf: [{required: [from]}, {required: [sql]}, {required: [outputs]}]
      properties:
        sql: {description: "In place of `from` and `steps`, one query that only reads.", type: string}
        from: {$ref: "#/components/schemas/Source"}
        steps: {type: array, items: {$ref: "#/components/schemas/Step"}}
        with:
          description: Named plans, which see each other and hide tables. Each runs at most once.
          type: object
          additionalProperties: {$ref: "#/components/schemas/Source"}
        schema:
          description: Where a table or view that is named without a schema is looked for before `main`.
          type: string
        outputs:
          description: In place of `from`, the entries of `with` to reply with.
          type: array
          minItems: 1
          items: {type: string}
        params:
          description: An object of values for `$name`, or in SQL an array for `?` and `$1`.
          type: [object, array]
          additionalProperties: {type: [number, string, boolean, array, object, "null"]}
        options:
          type: object
          additionalProperties: false
          properties:
            id:
              description: To cancel by. A new plan with a running plan's id cancels that one.
              type: string
            timezone: {description: The zone of now() and of timestamptz., type: string, default: UTC}
            timeout_ms: {description: Queueing included., type: number, exclusiveMinimum: 0}
            priority: {enum: [interactive, normal, batch], default: normal}
            spill:
              description: False reports out_of_memory when the plan's state does not fit.
              type: boolean
              default: true
            tier: {enum: [auto, interpreted, compiled], default: auto}
            graph: {description: False launches kernels one by one., type: boolean, default: true}
            optimise: {description: False runs the steps as written., type: boolean, default: true}
            build_side: {description: For every join., enum: [auto, left, right], default: auto}
            direct_index: {description: False always hashes keys., type: boolean, default: true}
            profile: {description: True lists the time of each task in `stats.tasks`., type: boolean, default: false}
            plan_cache: {description: False binds and lowers the plan afresh., type: boolean, default: true}
            reorder_joins: {description: False joins tables in the order written., type: boolean, default: true}
            skip_segments: {description: False reads every segment., type: boolean, default: true}
            count_step: {description: Gives only the number of rows of this step of `/explain`., type: integer, minimum: 0}
            shared_limit_bytes: {description: Lowers the device's own limit., type: number}
    Source:
      anyOf:
        - {description: "A table, a view or an entry of `with`.", type: string}
        - $ref: "#/components/schemas/Plan"
        - type: object
          additionalProperties: false
          required: [columns]
          properties:
            columns:
              type: object
              additionalProperties: {$ref: "#/components/schemas/Array"}
    Expression:
      description: SQL expression text.
      type: string
    Expressions:
      type: array
      items: {$ref: "#/components/schemas/Expression"}
    Parameter: {type: string, pattern: "^\\$"}
    Count:
      anyOf: [{type: integer, minimum: 0}, {$ref: "#/components/schemas/Parameter"}]
    Step:
      type: object
      anyOf:
        - title: filter
          required: [filter]
          additionalProperties: false
          properties:
            filter: {$ref: "#/components/schemas/Expression"}
        - title: select
          required: [select]
          additionalProperties: false
          properties:
            select: {$ref: "#/components/schemas/Expressions"}
        - title: derive
          required: [derive]
          additionalProperties: false
          properties:
            derive: {$ref: "#/components/schemas/Expressions"}
        - title: aggregate
          required: [aggregate]
          additionalProperties: false
          properties:
            aggregate: {$ref: "#/components/schemas/Expressions"}
            by: {$ref: "#/components/schemas/Expressions"}
        - title: histogram
          required: [histogram, bins, range]
          additionalProperties: false
          properties:
            histogram: {$ref: "#/components/schemas/Expression"}
            bins: {$ref: "#/components/schemas/Count"}
            range:
              anyOf:
                - {type: array, minItems: 2, maxItems: 2, items: {type: [number, string]}}
                - $ref: "#/components/schemas/Parameter"
            weight: {$ref: "#/components/schemas/Expression"}
            by: {$ref: "#/components/schemas/Expressions"}
        - title: join
          required: [join]
          additionalProperties: false
          properties:
            join: {$ref: "#/components/schemas/Source"}
            "on": {$ref: "#/components/schemas/Expression"}
            using: {type: array, items: {type: string}}
            how: {enum: [inner, left, right, full, semi, anti, cross, asof, asof left], default: inner}
            as: {description: The right side's columns are then named ALIAS.column., type: string}
        - title: sort
          required: [sort]
          additionalProperties: false
          properties:
            sort:
              description: "Each is EXPR [desc] [nulls first]."
              $ref: "#/components/schemas/Expressions"
        - title: limit
          minProperties: 1
          additionalProperties: false
          properties:
            limit: {$ref: "#/components/schemas/Count"}
            offset: {$ref: "#/components/schemas/Count"}
        - title: unnest
          required: [unnest, as]
          additionalProperties: false
          properties:
            unnest: {$ref: "#/components/schemas/Expression"}
            as: {type: string}
        - title: union
          required: [union]
          additionalProperties: false
          properties:
            union: {$ref: "#/components/schemas/Source"}

    Array:
      description: A column of values, as a list, a typed list or a tree of encodings.
      anyOf:
        - type: array
        - type: object
          additionalProperties: false
          required: [type, values]
          properties:
            type: {type: string}
            values: {type: array}
            validity: {$ref: "#/components/schemas/Array"}
            as: {$ref: "#/components/schemas/StoredAs"}
        - type: object
          additionalProperties: false
          required: [encoding, type, data]
          properties:
            encoding: {const: plain}
            type: {type: string}
            data: {$ref: "#/components/schemas/Bytes"}
            validity: {$ref: "#/components/schemas/Array"}
            as: {$ref: "#/components/schemas/StoredAs"}
        - type: object
          additionalProperties: false
          required: [encoding, type, length, value]
          properties:
            encoding: {const: constant}
            type: {type: string}
            length: {$ref: "#/components/schemas/Size"}
            value: {}
            validity: {$ref: "#/components/schemas/Array"}
            as: {$ref: "#/components/schemas/StoredAs"}
        - type: object
          additionalProperties: false
          required: [encoding, type, length, base, step]
          properties:
            encoding: {const: sequence}
            type: {type: string}
            length: {$ref: "#/components/schemas/Size"}
            base: {type: [number, string]}
            step: {type: [number, string]}
            validity: {$ref: "#/components/schemas/Array"}
            as: {$ref: "#/components/schemas/StoredAs"}
        - type: object
          additionalProperties: false
          required: [encoding, type, length, bit_width, data]
          properties:
            encoding: {const: bitpacked}
            type: {type: string}
            length: {$ref: "#/components/schemas/Size"}
            bit_width: {type: integer, minimum: 0, maximum: 64}
            data: {$ref: "#/components/schemas/Bytes"}
            offset: {type: integer, minimum: 0, maximum: 1023, default: 0}
            patches: {$ref: "#/components/schemas/Patches"}
            validity: {$ref: "#/components/schemas/Array"}
            as: {$ref: "#/components/schemas/StoredAs"}
        - type: object
          additionalProperties: false
          required: [encoding, child, reference]
          properties:
            encoding: {const: for}
            child: {$ref: "#/components/schemas/Array"}
            reference: {type: [number, string]}
            validity: {$ref: "#/components/schemas/Array"}
            as: {$ref: "#/components/schemas/StoredAs"}
        - type: object
          additionalProperties: false
          required: [encoding, child]
          properties:
            encoding: {const: zigzag}
            child: {$ref: "#/components/schemas/Array"}
            validity: {$ref: "#/components/schemas/Array"}
            as: {$ref: "#/components/schemas/StoredAs"}
        - type: object
          additionalProperties: false
          required: [encoding, child, e, f]
          properties:
            encoding: {const: alp}
            child: {$ref: "#/components/schemas/Array"}
            e: {type: integer, minimum: 0}
            f: {type: integer, minimum: 0}
            patches: {$ref: "#/components/schemas/Patches"}
            validity: {$ref: "#/components/schemas/Array"}
            as: {$ref: "#/components/schemas/StoredAs"}
        - type: object
          additionalProperties: false
          required: [encoding, codes, values]
          properties:
            encoding: {const: dict}
            codes: {$ref: "#/components/schemas/Array"}
            values: {$ref: "#/components/schemas/Array"}
            validity: {$ref: "#/components/schemas/Array"}
            as: {$ref: "#/components/schemas/StoredAs"}
        - type: object
          additionalProperties: false
          required: [encoding, ends, values]
          properties:
            encoding: {const: runend}
            ends: {$ref: "#/components/schemas/Array"}
            values: {$ref: "#/components/schemas/Array"}
            validity: {$ref: "#/components/schemas/Array"}
            as: {$ref: "#/components/schemas/StoredAs"}
        - type: object
          additionalProperties: false
          required: [encoding, child, start, stop]
          properties:
            encoding: {const: slice}
            child: {$ref: "#/components/schemas/Array"}
            start: {$ref: "#/components/schemas/Size"}
            stop: {$ref: "#/components/schemas/Size"}
            validity: {$ref: "#/components/schemas/Array"}
            as: {$ref: "#/components/schemas/StoredAs"}
        - type: object
          additionalProperties: false
          required: [encoding, chunks]
          properties:
            encoding: {const: chunked}
            chunks: {type: array, items: {$ref: "#/components/schemas/Array"}}
            validity: {$ref: "#/components/schemas/Array"}
            as: {$ref: "#/components/schemas/StoredAs"}
        - type: object
          additionalProperties: false
          required: [encoding, offsets, elements]
          properties:
            encoding: {const: list}
            offsets: {$ref: "#/components/schemas/Array"}
            elements: {$ref: "#/components/schemas/Array"}
            validity: {$ref: "#/components/schemas/Array"}
            as: {$ref: "#/components/schemas/StoredAs"}
        - type: object
          additionalProperties: false
          required: [encoding, fields]
          properties:
            encoding: {const: struct}
            fields:
              type: object
              additionalProperties: {$ref: "#/components/schemas/Array"}
            validity: {$ref: "#/components/schemas/Array"}
            as: {$ref: "#/components/schemas/StoredAs"}
    StoredAs: {description: "A date, timestamp or decimal that integers store.", type: string}
    Patches:
      description: Rising row numbers, whose values are replaced.
      type: object
      additionalProperties: false
      required: [indices, values]
      properties:
        indices: {$ref: "#/components/schemas/Array"}
        values: {$ref: "#/components/schemas/Array"}
    Bytes: {description: Little-endian., type: string, contentEncoding: base64}
    Size: {type: integer, minimum: 0}

    Columns:
      type: array
      items:
        type: object
        required: [name, type]
        properties:
          name: {type: string}
          type: {type: string, examples: [int64, "decimal(15,2)", list<string>]}
          encoding: {description: "Of a table's column, once it is loaded.", type: string}
          size_bytes: {$ref: "#/components/schemas/Size"}
    Rows:
      type: object
      required: [columns, rows]
      properties:
        columns: {$ref: "#/components/schemas/Columns"}
        rows: {type: array, items: {type: array}}
    Result:
      type: object
      required: [stats]
      properties:
        stats: {$ref: "#/components/schemas/Stats"}
      oneOf:
        - $ref: "#/components/schemas/Rows"
        - required: [outputs]
          properties:
            outputs:
              type: object
              additionalProperties: {$ref: "#/components/schemas/Rows"}
    Stats:
      type: object
      required: [backend, tier, graph, kernels, rows_scanned, queued_us, run_us, to_device_bytes,
                 spilled_bytes, peak_device_bytes]
      properties:
        backend: {enum: [cuda, cpu]}
        tier: {type: string, examples: [interpreted, compiled]}
        graph: {enum: [none, captured, updated, replayed]}
        plan_cached: {description: Whether the plan was already bound and lowered., type: boolean}
        kernels: {$ref: "#/components/schemas/Size"}
        rows_scanned: {$ref: "#/components/schemas/Size"}
        queued_us: {$ref: "#/components/schemas/Size"}
        run_us: {$ref: "#/components/schemas/Size"}
        to_device_bytes: {$ref: "#/components/schemas/Size"}
        spilled_bytes: {$ref: "#/components/schemas/Size"}
        to_disk_bytes: {$ref: "#/components/schemas/Size"}
        runs: {$ref: "#/components/schemas/Size"}
        waits: {$ref: "#/components/schemas/Size"}
        peak_device_bytes: {$ref: "#/components/schemas/Size"}
    Explanation:
      type: object
      required: [pipelines, buffers, to_device_bytes, peak_device_bytes, mode]
      properties:
        columns: {$ref: "#/components/schemas/Columns"}
        steps: {description: The plan after optimising.}
        pipelines:
          type: array
          items:
            type: object
            required: [program, shared_bytes, shared_limit_bytes]
            properties:
              name: {type: string}
              source: {type: string}
              program: {type: array, items: {type: string}}
              shared_bytes: {$ref: "#/components/schemas/Size"}
              shared_limit_bytes: {$ref: "#/components/schemas/Size"}
        buffers:
          type: array
          items:
            type: object
            properties:
              owner: {type: string}
              name: {type: string}
              size_bytes: {$ref: "#/components/schemas/Size"}
              resident: {type: boolean}
        to_device_bytes: {$ref: "#/components/schemas/Size"}
        peak_device_bytes: {$ref: "#/components/schemas/Size"}
        mode: {enum: [resident, streamed]}
    Split:
      type: object
      required: [tables, partials, shard, combine, merge]
      properties:
        tables:
          description: The tables that the plan reads, through views too.
          type: array
          items: {type: string}
        partials:
          description: >-
            The tables that `combine` and `merge` read. The Nth holds the Nth output of `shard` or
            `combine`, from each shard in order.
          type: array
          items: {type: string}
        shard:
          description: To run on each shard. Null without partials.
          oneOf: [{$ref: "#/components/schemas/Plan"}, {type: "null"}]
        combine:
          description: Turns neighbouring shards' outputs into those of one. Null without partials.
          oneOf: [{$ref: "#/components/schemas/Plan"}, {type: "null"}]
        merge:
          description: Gives the result.
          $ref: "#/components/schemas/Plan"
        is_part:
          description: >-
            These plans are for a part that decides what the plan is. Add the strings that they give
            to `values`, and ask again.
          const: true
        stages:
          description: To run first, in order. Only a plan that moves rows between shards has any.
          type: array
          items:
            type: object
            required: [name, "on", plan, reads, to, keys]
            properties:
              name: {description: The table that its receivers read., type: string}
              "on": {enum: [shards, one]}
              plan: {$ref: "#/components/schemas/Plan"}
              reads: {description: Earlier stages., type: array, items: {type: string}}
              to: {enum: [keys, all, one]}
              keys:
                description: Rows that agree in these columns must reach the same shard.
                type: array
                items: {type: string}
        reads:
          description: With `stages`, the stages and partials that `shard` and `merge` each read.
          type: object
          additionalProperties: {type: array, items: {type: string}}
    RunningPlan:
      type: object
      required: [id]
      properties:
        id: {type: string}
        state: {type: string, examples: [queued, running]}
        priority: {enum: [interactive, normal, batch]}
        progress: {type: number, minimum: 0, maximum: 1}
        done_rows: {$ref: "#/components/schemas/Size"}
        total_rows: {$ref: "#/components/schemas/Size"}
    Table:
      type: object
      required: [name]
      properties:
        name: {type: string}
        rows: {description: Null with an `error`., type: [integer, "null"]}
        columns: {$ref: "#/components/schemas/Columns"}
        detected: {description: "What was found out about CSV and JSON, with `warnings`.", type: object}
        error: {description: Why a file in the data folder cannot be read.}
    View:
      type: object
      required: [name]
      properties:
        name: {type: string}
        plan: {$ref: "#/components/schemas/Plan"}
    Allocations:
      description: Everything held, largest first. The sizes add up to in_use_bytes.
      type: array
      items:
        type: object
        required: [owner, name, kind, size_bytes, spillable]
        properties:
          owner: {type: string, examples: [table trips, plan 7, cache]}
          name: {type: string}
          kind: {type: string}
          size_bytes: {$ref: "#/components/schemas/Size"}
          spillable: {type: boolean}
    Memory:
      type: object
      required: [limit_bytes, in_use_bytes, peak_bytes, allocations]
      properties:
        limit_bytes: {$ref: "#/components/schemas/Size"}
        in_use_bytes: {$ref: "#/components/schemas/Size"}
        peak_bytes: {$ref: "#/components/schemas/Size"}
        allocations: {$ref: "#/components/schemas/Allocations"}
    Problem:
      type: object
      required: [status, code, detail]
      properties:
        status: {type: integer}
        title: {type: string}
        code:
          enum: [invalid_json, invalid_plan, invalid_expression, unknown_column, type_mismatch,
                 invalid_array, invalid_file, invalid_request, cannot_split, unauthorized,
                 forbidden, unknown_table, not_found, method_not_allowed, not_acceptable,
                 conflict, cancelled,
                 limit_exceeded, overflow, invalid_value, internal, busy, device_lost, timeout,
                 out_of_memory, disk_full]
        detail: {description: The cause and the way out., type: string}
        pointer: {description: A JSON Pointer into the plan., type: string}
        position: {description: "The character in the expression, from 1.", type: integer}
        line: {description: "In SQL or in malformed JSON, from 1.", type: integer}
        column: {description: "The character in that line, from 1.", type: integer}
        excerpt: {description: "That line of SQL, with a mark under the place.", type: string}
        statements_done: {description: How many statements ran before this one failed., type: integer}
        memory: {description: "With out_of_memory, as is the rest.", enum: [device, host, disk]}
        tiers: {type: object, additionalProperties: {$ref: "#/components/schemas/Memory"}}
        requested_bytes: {$ref: "#/components/schemas/Size"}
        limit_bytes: {$ref: "#/components/schemas/Size"}
        in_use_bytes: {$ref: "#/components/schemas/Size"}
        allocations: {$ref: "#/components/schemas/Allocations"}
        tried: {type: array, items: {type: string}}
