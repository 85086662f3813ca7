version: "2"

run:
  build-tags: [tarantool]
  relative-path-mode: cfg

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/xlog/xlog]

linters:
  default: standard
  enable:
    - bidichk
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - gocheckcompilerdirectives
    - gocritic
    - intrange
    - misspell
    - nilerr
    - nilnesserr
    - nolintlint
    - reassign
    - revive
    - thelper
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
    - wastedassign

  exclusions:
    rules:
      # Tests and examples defer Close on things whose outcome they check elsewhere.
      - path: (_test\.go$|^examples/)
        linters: [errcheck]
        source: '^\s*defer .*\.(Close|Discard|RemoveAll)\('
      - path: _test\.go$
        linters: [gocritic]
        text: exitAfterDefer

  settings:
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    errorlint:
      # The end of input is a bare io.EOF throughout, as in package io.
      allowed-errors:
        - { err: io.EOF, fun: "(*github.com/xlog/xlog/reader.Reader).Next" }
        - { err: io.EOF, fun: "(*github.com/xlog/xlog/reader.Reader).NextTx" }
        - { err: io.EOF, fun: "(*github.com/xlog/xlog/reader.Reader).NextBlockRaw" }
    govet:
      enable: [nilness, unusedwrite]
    nolintlint:
      require-explanation: true
      require-specific: true
    thelper:
      # A function that takes t is often a test's body, whose lines should show in a failure.
      test: { begin: false }
      benchmark: { begin: false }
    usetesting:
      context-background: true
      context-todo: true

    depguard:
      rules:
        command-only:
          files:
            - "!$test"
            - "!${base-path}/cmd/**"
            - "!${base-path}/examples/**"
            - "!${base-path}/internal/bench/**"
            - "!${base-path}/internal/play/**"
            - "!${base-path}/internal/render/**"
          deny:
            - { pkg: github.com/schollz/progressbar, desc: &command for the command and examples only }
            - { pkg: github.com/spf13, desc: *command }
            - { pkg: github.com/tarantool/go-tarantool, desc: *command }
            - { pkg: go.yaml.in/yaml, desc: *command }
            - { pkg: golang.org/x/term, desc: *command }
            - { pkg: github.com/xlog/xlog/cmd, desc: *command }
            - { pkg: github.com/xlog/xlog/internal/play, desc: *command }
            - { pkg: github.com/xlog/xlog/internal/render, desc: *command }
        test-only:
          files:
            - "!$test"
            - "!${base-path}/internal/corpus/**"
            - "!${base-path}/internal/fsys/faultfs/**"
            - "!${base-path}/internal/sample/**"
            - "!${base-path}/**/*test/*.go"
          deny:
            - { pkg: testing, desc: &test for tests only }
            - { pkg: github.com/google/go-cmp, desc: *test }
            - { pkg: github.com/rogpeppe/go-internal, desc: *test }
            - { pkg: pgregory.net/rapid, desc: *test }
            - { pkg: github.com/xlog/xlog/internal/corpus, desc: *test }
            - { pkg: github.com/xlog/xlog/internal/fsys/faultfs, desc: *test }
            - { pkg: github.com/xlog/xlog/internal/sample, desc: *test }
            - { pkg: github.com/xlog/xlog/internal/tntest, desc: *test }
        notify-only:
          files: ["!$test", "!${base-path}/follow/notify/**", "!${base-path}/cmd/**", "!${base-path}/examples/**"]
          deny:
            - { pkg: github.com/fsnotify/fsnotify, desc: &notify only programs that ask for follow/notify link fsnotify }
            - { pkg: github.com/xlog/xlog/follow/notify, desc: *notify }
        no-io:
          files: ["!$test", "${base-path}/format/**", "${base-path}/ndjson/**"]
          deny:
            - { pkg: os, desc: &codec a codec does no I/O and starts no goroutine }
            - { pkg: github.com/xlog/xlog/internal/fsys, desc: *codec }
            - { pkg: github.com/xlog/xlog/internal/ordered, desc: *codec }

        # A package imports only internal/ and the packages that come before it here.
        layer-base:
          files:
            - "!$test"
            - "${base-path}/internal/frame/**"
            - "${base-path}/internal/fsys/**"
            - "${base-path}/internal/mp/**"
            - "${base-path}/internal/ordered/**"
          list-mode: lax
          allow: [&internal github.com/xlog/xlog/internal]
          deny: &layers
            - { pkg: github.com/xlog/xlog, desc: a package imports only the layers below it }
        layer-format:
          files: ["!$test", "${base-path}/format/**"]
          list-mode: lax
          allow: [*internal, &format github.com/xlog/xlog/format]
          deny: *layers
        layer-ndjson:
          files: ["!$test", "${base-path}/ndjson/**"]
          list-mode: lax
          allow: [*internal, *format, &ndjson github.com/xlog/xlog/ndjson]
          deny: *layers
        layer-reader:
          files: ["!$test", "${base-path}/reader/**"]
          list-mode: lax
          allow: [*internal, *format, *ndjson, &reader github.com/xlog/xlog/reader]
          deny: *layers
        layer-writer:
          files: ["!$test", "${base-path}/writer/**"]
          list-mode: lax
          allow: [*internal, *format, *ndjson, *reader, &writer github.com/xlog/xlog/writer]
          deny: *layers
        layer-filter:
          files: ["!$test", "${base-path}/filter/**"]
          list-mode: lax
          allow: [*internal, *format, *ndjson, *reader, *writer, &filter github.com/xlog/xlog/filter]
          deny: *layers
        layer-schema:
          files: ["!$test", "${base-path}/schema/**"]
          list-mode: lax
          allow: [*internal, *format, *ndjson, *reader, *writer, *filter, &schema github.com/xlog/xlog/schema]
          deny: *layers
        layer-dir:
          files: ["!$test", "${base-path}/dir/**"]
          list-mode: lax
          allow: [*internal, *format, *ndjson, *reader, *writer, *filter, *schema, &dir github.com/xlog/xlog/dir]
          deny: *layers
        layer-rotate:
          files: ["!$test", "${base-path}/rotate/**"]
          list-mode: lax
          allow: [*internal, *format, *ndjson, *reader, *writer, *filter, *schema, *dir, &rotate github.com/xlog/xlog/rotate]
          deny: *layers
        layer-pipe:
          files: ["!$test", "${base-path}/pipe/**"]
          list-mode: lax
          allow: [*internal, *format, *ndjson, *reader, *writer, *filter, *schema, *dir, *rotate, &pipe github.com/xlog/xlog/pipe]
          deny: *layers
        layer-follow:
          files: ["!$test", "${base-path}/follow/**"]
          list-mode: lax
          allow: [*internal, *format, *ndjson, *reader, *writer, *filter, *schema, *dir, *rotate, *pipe, &follow github.com/xlog/xlog/follow]
          deny: *layers
        layer-tools:
          files: ["!$test", "${base-path}/tools/**"]
          list-mode: lax
          allow: [*internal, *format, *ndjson, *reader, *writer, *filter, *schema, *dir, *rotate, *pipe, *follow, &tools github.com/xlog/xlog/tools]
          deny: *layers
        layer-wal: # wal and wal/direct do not import each other
          files: ["!$test", "${base-path}/wal/**"]
          list-mode: lax
          allow: [*internal, *format, *ndjson, *reader, *writer, *filter, *schema, *dir, *rotate, *pipe, *follow, *tools]
          deny: *layers
        layer-backup:
          files: ["!$test", "${base-path}/backup/**"]
          list-mode: lax
          allow: [*internal, *format, *ndjson, *reader, *writer, *filter, *schema, *dir, *rotate, *pipe, *follow, *tools, github.com/xlog/xlog/wal, github.com/xlog/xlog/backup]
          deny: *layers
