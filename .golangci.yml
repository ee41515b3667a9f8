version: "2"

run:
  tests: true
  build-tags: [guest, agents, days]
  timeout: 10m

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - gocritic
    - misspell
    - nilerr
    - nolintlint
    - revive
    - thelper
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
    errcheck:
      exclude-functions:
        # Output goes through a bufio.Writer, whose Flush reports the failure.
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    thelper:
      tb:
        name: false
    nolintlint:
      require-explanation: true
      require-specific: true
      allow-unused: true # some apply on arm64 alone

formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes:
        - clawrun

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
